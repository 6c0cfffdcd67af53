"""The plain library: one process with all the cores, or a pool of them for many models."""

from boostbench.engines import tasks
from boostbench.engines.job import Job
from boostbench.engines.libraries import library
from boostbench.engines.placing import Placing
from boostbench.engines.pool import Pool
from boostbench.engines.settings import Settings


class LocalEngine(Placing):
    def __init__(self, settings: Settings) -> None:
        self.setup = {}
        self._pool: Pool | None = None

    def start(self, job: Job) -> None:
        if job.many and len(job.units()) > 1:
            modules = [tasks.__name__, f"boostbench.engines.libraries.{job.library}"]
            self._pool = Pool(job.workers, modules)
        else:
            library(job.library)

    def place(self, task: tasks.Task, job: Job) -> None:
        if self._pool is None:
            tasks.perform(task, job.model_copy(update={"workers": 1, "threads": job.cores}), 0)
            return
        for rank in range(job.workers):
            self._pool.begin(rank, tasks.perform, task, job, rank)
        for rank in range(job.workers):
            self._pool.finish(rank)

    def lost(self) -> str | None:
        return self._pool.lost() if self._pool else None

    def stop(self) -> None:
        if self._pool:
            self._pool.close()
