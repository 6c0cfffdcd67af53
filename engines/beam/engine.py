"""The `beam` engine."""

from boostbench.engines.beam import runners
from boostbench.engines.beam.transforms import OnEachWorker, TrainModel
from boostbench.engines.driver.distributed import DistributedEngine, check_distributable
from boostbench.engines.job import Job
from boostbench.engines.settings import Settings
from boostbench.engines.worker import steps


class BeamEngine(DistributedEngine):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def provision(self, job: Job) -> None:
        self._settings = runners.provisioned(self._settings, job)

    def start(self, job: Job) -> None:
        check_distributable(job)
        self._runner = runners.start(self._settings, job, [])
        self.setup = self._runner.setup

    def place(self, task: steps.WorkerStep, job: Job) -> None:
        step = TrainModel(job) if task is steps.fit_distributed else OnEachWorker(task, job)
        self._runner.run(lambda pipeline: pipeline | step)

    def lost(self) -> str | None:
        return self._runner.lost()

    def stop(self) -> None:
        self._runner.close()
