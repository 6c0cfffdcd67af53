"""The `spark` engine."""

import re
import time
from functools import partial

from boostbench.engines.driver.distributed import DistributedEngine, check_distributable, supervise
from boostbench.engines.job import Job
from boostbench.engines.settings import Settings
from boostbench.engines.spark import barrier, session, user_session
from boostbench.engines.worker import steps
from boostbench.errors import Unavailable


class SparkEngine(DistributedEngine):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def provision(self, job: Job) -> None:
        check_distributable(job)
        session.provide(self._settings)

    def start(self, job: Job) -> None:
        self._spark = session.start(self._settings, job)
        self.setup = session.described(self._spark)
        # Spark starts its Python workers with the first task, and Beam's are started by now.
        if not user_session.is_connect(self._spark):
            self.rouse(job)
            return
        # Spark Connect does not tell its slots, and waits ten minutes for those that it lacks.
        end = time.monotonic() + job.deadline
        late = (
            f"Spark Connect did not run {job.workers} tasks at once within {job.deadline:g} s. "
            "Ask for fewer workers, or give Spark more cores."
        )
        supervise(job, partial(self.rouse, job), lambda: late if time.monotonic() > end else None)

    def rouse(self, job: Job) -> None:
        session.mark(self._settings, self._spark)
        try:
            barrier.on_each_worker(
                self._spark, partial(steps.preload, job.library), job.workers, True
            )
        except Exception as error:
            if not (missing := re.search(r"No module named '(\w+)", str(error))):
                raise
            raise Unavailable(
                f"The executors' Python has no {missing[1]}. Install it there, or name an "
                "environment that has it as `spark.pyspark.python` in the engine's conf."
            ) from error

    def place(self, task: steps.WorkerStep, job: Job) -> None:
        session.mark(self._settings, self._spark)
        if task is steps.fit_distributed:
            barrier.train_model(self._spark, job)
        else:
            barrier.perform(self._spark, task, job)

    def stop(self) -> None:
        session.stop(self._settings, self._spark)
