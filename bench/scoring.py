"""The one scorer. No engine grades itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boostbench.engines.job import Job, Unit
from boostbench.engines.outputs import prediction_table
from boostbench.engines.rows import Reader
from boostbench.metrics import Array, Metric
from boostbench.reports.results import Metrics, ModelScore, Rows

CURVE_POINTS = 101


class BadPredictions(Exception):
    """An engine's predictions are not one valid value for each test row."""


@dataclass(frozen=True)
class Score:
    metrics: Metrics
    point: str | None
    """The point of the grid that `metrics` is of: the best."""
    label: Array
    prediction: Array


class Scorer:
    """Holds the test labels, for each model in turn."""

    def __init__(self, job: Job, metrics: Sequence[Metric]) -> None:
        self._job, self._metrics, self._units = job, metrics, job.units()
        self._spans = [job.span("test", unit) for unit in self._units]

    # Read when first needed, so that training starts sooner.
    @cached_property
    def _row(self) -> Array:
        return self._column("row")

    @cached_property
    def _label(self) -> Array:
        return self._column("label")

    @cached_property
    def _unit(self) -> Array:
        sizes = [len(span) for span in self._spans]
        return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)

    def _column(self, name: str) -> Array:
        whole = Reader(self._job.data, "test").column(name)
        return np.concatenate([whole[span.start : span.stop] for span in self._spans])

    def check(self, tables: list[pa.Table]) -> Array:
        """Return the predictions in the labels' order, once sure that each row has exactly one."""
        if (count := sum(map(len, tables))) != len(self._row):
            raise BadPredictions(f"It made {count:,} predictions for {len(self._row):,} test rows.")
        table = pa.concat_tables([part for part in tables if len(part)])
        row, unit = table["row"].to_numpy(), table["unit"].to_numpy()
        order = np.lexsort((row, unit))
        if not (np.array_equal(row[order], self._row) and np.array_equal(unit[order], self._unit)):
            raise BadPredictions("It predicted some test rows twice, and others not at all.")
        prediction = values(table["prediction"])[order]
        if not np.isfinite(prediction).all():
            raise BadPredictions("Some predictions are missing, NaN or infinite.")
        if self._job.data.task != "regression" and ((prediction < 0) | (prediction > 1)).any():
            raise BadPredictions("Some predictions are no probabilities: they lie outside 0 to 1.")
        return prediction

    def score(self, prediction: Array) -> Score:
        """Pool the groups. Points of a grid predict the same rows, so each is scored apart."""
        deciding, points = self._metrics[0], len(self._job.recipes)
        labels, predictions = np.split(self._label, points), np.split(prediction, points)
        best, sign = 0, 1 if deciding.higher_is_better else -1
        if points > 1:
            scores = map(deciding, labels, predictions)
            best = int(np.argmax([-np.inf if s is None else sign * s for s in scores]))
        metrics = self._all(labels[best], predictions[best])
        return Score(metrics, self._job.recipes[best].name, labels[best], predictions[best])

    def each_model(self, prediction: Array, trees: dict[int, int]) -> list[ModelScore]:
        bounds = np.searchsorted(self._unit, np.arange(1, len(self._units)))
        parts = zip(np.split(self._label, bounds), np.split(prediction, bounds), strict=True)
        trained = [
            self._one(unit, *part, trees.get(unit.number))
            for unit, part in zip(self._units, parts, strict=True)
        ]
        return trained + [
            ModelScore(name=group.name, rows=Rows(train=0, test=0), reason=group.skipped)
            for group in self._job.data.groups
            if group.skipped
        ]

    def table(self, prediction: Array) -> pa.Table:
        """As the output folder keeps them."""
        whole = self._job.data.task != "regression"
        columns = {
            "row": self._row,
            "label": self._label.astype(np.int64) if whole else self._label,
            "prediction": prediction_table(self._row, prediction)["prediction"],
        }
        if self._job.many:
            columns["model"] = pa.array([unit.name for unit in self._units]).take(self._unit)
        return pa.table(columns)

    def _one(self, unit: Unit, label: Array, prediction: Array, trees: int | None) -> ModelScore:
        metrics, deciding, reason = self._all(label, prediction), self._metrics[0].name, None
        if not len(label):
            reason = "It has no test rows."
        elif metrics[deciding] is None:
            one_class = self._job.data.task != "regression" and len(np.unique(label)) == 1
            reason = "Its test rows have one class." if one_class else f"It has no {deciding}."
        rows = Rows(
            train=len(self._job.span("train", unit)),
            valid=len(self._job.span("valid", unit)),
            test=len(label),
        )
        return ModelScore(name=unit.name, rows=rows, metrics=metrics, trees=trees, reason=reason)

    def _all(self, label: Array, prediction: Array) -> Metrics:
        return {metric.name: metric(label, prediction) for metric in self._metrics}


def values(column: pa.ChunkedArray) -> Array:
    """A `prediction` column as a vector or, for several classes, a matrix."""
    if not pa.types.is_list(column.type):
        return column.to_numpy()
    return pc.list_flatten(column).to_numpy().reshape(len(column), -1)


def roc(score: Score) -> list[tuple[float, float]]:
    from sklearn.metrics import roc_curve

    if len(np.unique(score.label)) < 2:
        return []
    false, true, _ = roc_curve(score.label, score.prediction)
    # Evenly along the curve, so that its steep start keeps its shape.
    kept = np.unique(np.searchsorted(false + true, np.linspace(0, 2, CURVE_POINTS)))
    return [(round(false[i], 4), round(true[i], 4)) for i in kept]


def residuals(score: Score) -> list[float]:
    percentiles = np.quantile(score.prediction - score.label, np.linspace(0, 1, CURVE_POINTS))
    return [float(f"{value:.5g}") for value in percentiles]
