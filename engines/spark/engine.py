"""The `spark` engine."""

import re
import time
from functools import partial
from typing import Any

from boostbench.engines.driver.distributed import DistributedEngine, check_distributable, supervise
from boostbench.engines.job import Job
from boostbench.engines.spark import barrier, session, user_session
from boostbench.engines.worker import steps
from boostbench.errors import Unavailable


class SparkEngine(DistributedEngine):
    _spark: Any = None

    def install(self, job: Job) -> None:
        check_distributable(job)
        session.install(self.settings)

    def start(self, job: Job) -> None:
        self._spark = session.start(self.settings, job)
        self.setup = session.describe(self._spark)
        # Spark starts its Python workers with the first task, and Beam's are started by now.
        if not user_session.is_connect(self._spark):
            self.rewarm(job)
            return
        # Spark Connect does not report its slots, and waits ten minutes for those that it lacks.
        end = time.monotonic() + job.deadline
        late = (
            f"Spark Connect did not run {job.workers} tasks at once within {job.deadline:g} s. "
            "Ask for fewer workers, or give Spark more cores."
        )
        supervise(job, partial(self.rewarm, job), lambda: late if time.monotonic() > end else None)

    def rewarm(self, job: Job) -> None:
        user_session.tag_jobs(self._spark)
        preload = partial(steps.preload, job.library)
        try:
            barrier.on_each_worker(self._spark, preload, job.workers, barrier=True)
        except Exception as error:
            if not (missing := re.search(r"No module named '(\w+)", str(error))):
                raise
            raise Unavailable(
                f"The executors' Python has no {missing[1]}. Install it there, or name an "
                "environment that has it as `spark.pyspark.python` in the engine's conf."
            ) from error

    def train_model(self, job: Job) -> None:
        user_session.tag_jobs(self._spark)
        barrier.train_model(self._spark, job)

    def run_on_workers(self, step: steps.WorkerStep, job: Job) -> None:
        user_session.tag_jobs(self._spark)
        barrier.on_each_worker(self._spark, partial(steps.run_step, step, job), job.workers, False)

    def stop(self) -> None:
        session.stop(self.settings, self._spark)
