"""The `spark` engine."""

from functools import partial

from boostbench.engines import tasks
from boostbench.engines.job import Job
from boostbench.engines.placing import Placing, check_together
from boostbench.engines.settings import Settings
from boostbench.engines.spark import java, session, stages


class SparkEngine(Placing):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def provision(self, job: Job) -> None:
        check_together(job)
        java.provide()

    def start(self, job: Job) -> None:
        self._spark = session.start(self._settings, job)
        self.setup = session.described(self._spark)
        # Spark starts its Python workers with the first task, and Beam's are started by now.
        stages.on_each_worker(self._spark, partial(tasks.warm, job.library), job.workers, True)

    def place(self, task: tasks.Task, job: Job) -> None:
        if task is tasks.fit_together:
            stages.train_model(self._spark, job)
        else:
            stages.perform(self._spark, task, job)

    def stop(self) -> None:
        self._spark.stop()
