"""The fast path on Beam. Its elements are rank numbers: the rows go around the pipeline."""

from collections.abc import Iterable
from typing import Any

import apache_beam as beam
from apache_beam.transforms.resources import ResourceHint

from boostbench.engines.driver.distributed import check_distributable
from boostbench.engines.job import Job
from boostbench.engines.worker import outputs, steps


class OnEachWorker(beam.PTransform[Any, Any]):
    """Performs a task once for each rank, and yields the `result`, if there is one."""

    def __init__(self, task: steps.WorkerStep, job: Job, result: str | None = None) -> None:
        super().__init__()
        self._task, self._job, self._result = task, job, result

    def expand(self, begin: Any) -> Any:
        ranks = [(rank, 0) for rank in range(self._job.workers)]
        runner = type(begin.pipeline.runner).__name__
        if runner == "PrismRunner":
            return [self._branch(begin, keyed) for keyed in ranks] | beam.Flatten()
        # Beam promises no two elements two workers, so each runner is asked in its own way.
        # Flink deals a reshuffle out in turns, where it would hash two keys to one slot.
        dealt = runner in ("FlinkRunner", "SparkRunner", "PortableRunner")
        spread = beam.Reshuffle() if dealt else beam.GroupByKey()
        return begin | beam.Impulse() | _emit(ranks) | spread | self._perform()

    def _branch(self, begin: Any, keyed: tuple[int, int]) -> Any:
        """Prism starts one worker for each environment, and a hint makes an environment."""
        rank, step = keyed[0], self._perform()
        if rank > 0:
            step = step.with_resource_hints(boostbench_rank=str(rank))
        one = begin | f"Start {rank}" >> beam.Impulse() | f"Rank {rank}" >> _emit([keyed])
        return one | f"Perform {rank}" >> step

    def _perform(self) -> Any:
        return beam.ParDo(_Perform(self._task, self._job, self._result))


def _emit(ranks: list[tuple[int, int]]) -> Any:
    """`Create` takes three steps for this, and each adds some milliseconds to a pipeline."""
    return beam.FlatMap(_given, ranks)


def _given(impulse: bytes, ranks: list[tuple[int, int]]) -> Iterable[tuple[int, int]]:
    return ranks


class _RankHint(ResourceHint):
    urn = "boostbench:resources:rank:v1"


ResourceHint.register_resource_hint("boostbench_rank", _RankHint)


class JobFn(beam.DoFn):
    def __init__(self, job: Job) -> None:
        # Beam pickles a DoFn several times over, and text is quick to copy.
        self._text = job.model_dump_json()

    def setup(self) -> None:
        self.job = Job.model_validate_json(self._text)


class _Perform(JobFn):
    def __init__(self, task: steps.WorkerStep, job: Job, result: str | None) -> None:
        super().__init__(job)
        self._task, self._result = task, result

    def process(self, keyed: Any) -> Any:
        rank, _ = keyed
        steps.run_step(self._task, self.job, rank)
        if rank == 0 and self._result:
            yield self._result


class TrainModel(OnEachWorker):
    """Trains one model across `job.workers` workers, and yields the URI of its file.

    The runner has to run that many bundles at once, each in a process of its own.
    """

    def __init__(self, job: Job) -> None:
        check_distributable(job)
        super().__init__(steps.fit_distributed, job, outputs.model_uri(job))
