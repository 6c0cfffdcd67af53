"""The fast path on Beam. Its elements are rank numbers: each worker reads its own rows."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import apache_beam as beam

from boostbench.engines.driver.distributed import check_distributable
from boostbench.engines.job import Job
from boostbench.engines.worker import outputs, steps


class OnEachWorker(beam.PTransform[Any, Any]):
    """Runs a step once for each rank, and yields the `result`, if there is one."""

    def __init__(self, step: steps.WorkerStep, job: Job, result: str | None = None) -> None:
        super().__init__()
        self._step, self._job, self._result = step, job, result

    def expand(self, begin: Any) -> Any:
        # Imported here, since the workers import this module and need no runner.
        from boostbench.engines.beam.runners import runner_class

        return runner_class(type(begin.pipeline.runner).__name__).spread(
            partial(_emit, begin),
            self._job.workers,
            lambda: beam.ParDo(_RunStep(self._step, self._job, self._result)),
        )


def _emit(begin: Any, ranks: range) -> Any:
    """`Create` takes three steps for this, and each adds some milliseconds to a pipeline."""
    impulse = begin | f"Start {ranks.start}" >> beam.Impulse()
    return impulse | f"Ranks {ranks.start}" >> beam.FlatMap(_as_keys, list(ranks))


def _as_keys(impulse: bytes, ranks: list[int]) -> Iterable[tuple[int, int]]:
    return [(rank, 0) for rank in ranks]


class JobFn(beam.DoFn):
    def __init__(self, job: Job) -> None:
        # Beam pickles a DoFn several times over, and text is quick to copy.
        self._text = job.model_dump_json()

    def setup(self) -> None:
        self.job = Job.model_validate_json(self._text)


class _RunStep(JobFn):
    def __init__(self, step: steps.WorkerStep, job: Job, result: str | None) -> None:
        super().__init__(job)
        self._step, self._result = step, result

    def process(self, keyed: Any) -> Any:
        rank, _ = keyed
        steps.run_step(self._step, self.job, rank)
        if rank == 0 and self._result:
            yield self._result


class TrainModel(OnEachWorker):
    """Trains one model across `job.workers` workers, and yields the URI of its file.

    The runner has to run that many bundles at once, each in a process of its own.
    """

    def __init__(self, job: Job) -> None:
        check_distributable(job)
        super().__init__(steps.fit_distributed, job, outputs.model_uri(job))
