"""The `beam` engine."""

from boostbench.engines.beam.runners import runner_class
from boostbench.engines.beam.transforms import OnEachWorker, TrainModel
from boostbench.engines.driver.distributed import DistributedEngine, check_distributable
from boostbench.engines.job import Job
from boostbench.engines.settings import Settings
from boostbench.engines.worker import steps


class BeamEngine(DistributedEngine):
    def __init__(self, settings: Settings) -> None:
        self._runner = runner_class(settings.runner)(settings)
        self.setup = self._runner.setup

    def install(self, job: Job) -> None:
        self._runner.install(job)

    def start(self, job: Job) -> None:
        check_distributable(job)
        self._runner.start(job, [])

    def train_model(self, job: Job) -> None:
        self._runner.run(lambda pipeline: pipeline | TrainModel(job))

    def run_on_workers(self, step: steps.WorkerStep, job: Job) -> None:
        self._runner.run(lambda pipeline: pipeline | OnEachWorker(step, job))

    def lost_worker(self) -> str | None:
        return self._runner.lost_worker()

    def stop(self) -> None:
        self._runner.cancel()
