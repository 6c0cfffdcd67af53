"""The plain library: one process with all the cores, or a pool of them for many models."""

from boostbench.engines.driver.distributed import DistributedEngine
from boostbench.engines.driver.pool import Pool
from boostbench.engines.job import Job
from boostbench.engines.libraries import library
from boostbench.engines.settings import Settings
from boostbench.engines.worker import steps


class LocalEngine(DistributedEngine):
    def __init__(self, settings: Settings) -> None:
        self.setup = {}
        self._pool: Pool | None = None

    def start(self, job: Job) -> None:
        if job.many and len(job.units()) > 1:
            modules = [steps.__name__, f"boostbench.engines.libraries.{job.library}.adapter"]
            self._pool = Pool(job.workers, modules)
        else:
            library(job.library)

    def place(self, task: steps.WorkerStep, job: Job) -> None:
        if self._pool is None:
            steps.run_step(task, job.model_copy(update={"workers": 1, "threads": job.cores}), 0)
            return
        for rank in range(job.workers):
            self._pool.begin(rank, steps.run_step, task, job, rank)
        for rank in range(job.workers):
            self._pool.finish(rank)

    def lost(self) -> str | None:
        return self._pool.lost() if self._pool else None

    def stop(self) -> None:
        if self._pool:
            self._pool.close()
