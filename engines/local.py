"""The plain library: one process with all the cores, or a pool of them for many models."""

from boostbench.engines.driver.distributed import DistributedEngine
from boostbench.engines.driver.pool import Pool
from boostbench.engines.job import Job
from boostbench.engines.libraries import LIBRARIES, library
from boostbench.engines.worker import steps


class LocalEngine(DistributedEngine):
    _pool: Pool | None = None

    def start(self, job: Job) -> None:
        if job.many and len(job.units()) > 1:
            self._pool = Pool(job.workers, [steps.__name__, LIBRARIES[job.library].adapter])
        else:
            library(job.library)

    def run_on_workers(self, step: steps.WorkerStep, job: Job) -> None:
        if self._pool is None:
            steps.run_step(step, job.model_copy(update={"workers": 1, "threads": job.cores}), 0)
            return
        for rank in range(job.workers):
            self._pool.submit(rank, steps.run_step, step, job, rank)
        for rank in range(job.workers):
            self._pool.wait(rank)

    def lost_worker(self) -> str | None:
        return self._pool.lost_worker() if self._pool else None
