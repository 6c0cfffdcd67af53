"""Learning curves, read from a cell's own models after its samples are taken."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from boostbench.datasets.prepared.reader import PartReader, Rows
from boostbench.datasets.prepared.schema import PartName, Prepared
from boostbench.engines.job import Job
from boostbench.engines.libraries import Model, library
from boostbench.engines.worker import outputs
from boostbench.reports.results import Curves
from boostbench.scoring import ranking
from boostbench.scoring.metrics import Array, Metric

# The metric is computed anew for each round, so larger parts are thinned evenly to about this.
MOST_ROWS: dict[PartName, int] = {"train": 20_000, "test": 100_000}


def curves(job: Job, data: Prepared, point: str | None, metric: Metric) -> Curves:
    """`data` is the harness's own copy of the job's."""
    job = job.model_copy(update={"data": data})
    units = job.units()
    models = {
        number: library(job.library).load(content, job.cores)
        for number, content in outputs.get_models(job)
        if units[number].recipe.name == point
    }
    return Curves(
        metric=metric.name,
        train=_curve(job, models, "train", metric),
        test=_curve(job, models, "test", metric),
    )


def _curve(
    job: Job, models: dict[int, Model], part: PartName, metric: Metric
) -> list[float | None]:
    units, reader = job.units(), PartReader(job.data, part)
    step = -(-job.data.parts[part].rows // MOST_ROWS[part])
    thin = partial(_queries, job, reader) if job.data.kind.by_query else reader.every
    each: list[Rows] = []
    stages: list[Iterator[Array]] = []
    for number in sorted(models):
        if len(rows := thin(step, job.span(part, units[number]))):
            each.append(rows)
            stages.append(models[number].stages(rows.features, rows.offset))
    weights = [rows.weight for rows in each if rows.weight is not None]
    queries = [rows.query for rows in each if rows.query is not None]
    label, latest = np.concatenate([rows.label for rows in each]), list(map(next, stages))
    others = (
        np.concatenate(weights, dtype=np.float64) if weights else None,
        ranking.numbered(queries) if queries else None,
        np.arange(len(each)).repeat(list(map(len, each))) if job.data.folds else None,
    )
    curve = [metric(label, np.concatenate(latest), *others)]
    while True:
        # A model that stopped early keeps its last predictions.
        fresh = [next(stage, last) for stage, last in zip(stages, latest, strict=True)]
        if all(new is last for new, last in zip(fresh, latest, strict=True)):
            return curve
        latest = fresh
        curve.append(metric(label, np.concatenate(latest), *others))


def _queries(job: Job, reader: PartReader, step: int, span: range) -> Rows:
    """One in `step` of a range's queries, each of them whole."""
    pieces, seen, previous = [], -1, -1
    for batch in reader.batches(span):
        codes = batch["query"].to_numpy()
        numbers = seen + (np.diff(codes, prepend=previous) != 0).cumsum()
        pieces.append(batch.filter(numbers % step == 0))
        seen, previous = numbers[-1], codes[-1]
    return Rows.of(job.data, pieces)
