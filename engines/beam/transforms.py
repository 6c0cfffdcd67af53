"""The fast path on Beam. Its elements are rank numbers: the rows go around the pipeline."""

from typing import Any

import apache_beam as beam

from boostbench.engines import outputs, tasks
from boostbench.engines.job import Job
from boostbench.engines.placing import check_together


class OnEachWorker(beam.PTransform[Any, Any]):
    """Performs a task once for each rank, and yields the ranks."""

    def __init__(self, task: tasks.Task, job: Job) -> None:
        super().__init__()
        self._task = task
        self._job = job

    def expand(self, begin: Any) -> Any:
        ranks = [(rank, 0) for rank in range(self._job.workers)]
        return (
            begin
            | beam.Create(ranks, reshuffle=False)
            # Grouping is what makes a runner hand the ranks to different workers.
            | beam.GroupByKey()
            | beam.ParDo(_Perform(self._task, self._job))
        )


class JobFn(beam.DoFn):
    def __init__(self, job: Job) -> None:
        # Beam pickles a DoFn several times over, and text is quick to copy.
        self._text = job.model_dump_json()

    def setup(self) -> None:
        self.job = Job.model_validate_json(self._text)


class _Perform(JobFn):
    def __init__(self, task: tasks.Task, job: Job) -> None:
        super().__init__(job)
        self._task = task

    def process(self, keyed: Any) -> Any:
        rank, _ = keyed
        tasks.perform(self._task, self.job, rank)
        yield rank


class TrainModel(beam.PTransform[Any, Any]):
    """Trains one model across `job.workers` workers, and yields the URI of its file.

    The runner has to run that many bundles at once, each in a process of its own.
    """

    def __init__(self, job: Job) -> None:
        super().__init__()
        check_together(job)
        self._job = job

    def expand(self, begin: Any) -> Any:
        ranks = begin | OnEachWorker(tasks.fit_together, self._job)
        return ranks | beam.FlatMap(_from_first_rank, outputs.model_uri(self._job))


def _from_first_rank(rank: int, uri: str) -> list[str]:
    return [uri] if rank == 0 else []
