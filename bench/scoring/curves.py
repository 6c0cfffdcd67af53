"""Learning curves, read from a cell's own models after its samples are taken."""

from collections.abc import Iterator

import numpy as np

from boostbench.datasets.prepared.reader import PartReader
from boostbench.datasets.prepared.schema import PartName, Prepared
from boostbench.engines.job import Job
from boostbench.engines.libraries import Model, library
from boostbench.engines.worker import outputs
from boostbench.reports.results import Curves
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
    labels: list[Array] = []
    weights: list[Array] = []
    stages: list[Iterator[Array]] = []
    for number in sorted(models):
        if len(rows := reader.every(step, job.span(part, units[number]))):
            labels.append(rows.label)
            if rows.weight is not None:
                weights.append(rows.weight)
            stages.append(models[number].stages(rows.features))
    label, latest = np.concatenate(labels), [next(stage) for stage in stages]
    weight = np.concatenate(weights, dtype=np.float64) if weights else None
    curve = [metric(label, np.concatenate(latest), weight)]
    while True:
        # A model that stopped early keeps its last predictions.
        fresh = [next(stage, last) for stage, last in zip(stages, latest, strict=True)]
        if all(new is last for new, last in zip(fresh, latest, strict=True)):
            return curve
        latest = fresh
        curve.append(metric(label, np.concatenate(latest), weight))
