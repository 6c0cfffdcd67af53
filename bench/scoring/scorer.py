"""Checks and scores every engine's predictions, so that no engine scores itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import stdev

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boostbench.datasets.prepared.reader import PartReader
from boostbench.engines.job import Job, ModelSpec
from boostbench.engines.worker.outputs import prediction_table
from boostbench.reports.results import JACKKNIFE_BLOCKS, Metrics, ModelScore, RowCounts
from boostbench.scoring import jackknife, ranking
from boostbench.scoring.metrics import Array, Metric, Predicted

CURVE_POINTS = 101
# How many of the metrics `compare` may judge: the deciding one, and the next.
JUDGED = 2
# With more groups, the replicates of each would make the record too large.
MOST_PAIRED_GROUPS = 100


class BadPredictions(Exception):
    """An engine's predictions are not one valid value for each test row."""


@dataclass(frozen=True)
class Score:
    metrics: Metrics
    point: str | None
    """The point of the grid that `metrics` is of."""
    rows: Predicted


class Scorer:
    """Holds the test labels, for each model in turn."""

    def __init__(
        self, job: Job, metrics: Sequence[Metric], of_point: Mapping[str | None, Metric]
    ) -> None:
        """`of_point` replaces the first metric in the scores of a point's single models."""
        self._job, self._metrics, self._units = job, metrics, job.units()
        self._of_point = of_point
        self._spans = [job.span("test", unit) for unit in self._units]

    # Read when first needed, so that training starts sooner.
    @cached_property
    def _row(self) -> Array:
        return self._column("row")

    @cached_property
    def _label(self) -> Array:
        return self._column("label")

    @cached_property
    def _weight(self) -> Array | None:
        return self._column("weight").astype(np.float64) if self._job.data.weighted else None

    @cached_property
    def _query(self) -> Array | None:
        return ranking.numbered(self._pieces("query")) if self._job.data.kind.by_query else None

    @cached_property
    def _entity(self) -> Array | None:
        return self._column("entity") if self._job.data.has_entities else None

    @cached_property
    def _unit(self) -> Array:
        sizes = [len(span) for span in self._spans]
        return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)

    def _column(self, name: str) -> Array:
        return np.concatenate(self._pieces(name))

    def _pieces(self, name: str) -> list[Array]:
        whole = PartReader(self._job.data, "test").column(name)
        return [whole[span.start : span.stop] for span in self._spans]

    def check(self, tables: list[pa.Table]) -> Array:
        """Return the predictions in the labels' order, once sure that each row has exactly one."""
        if (count := sum(map(len, tables))) != len(self._row):
            raise BadPredictions(f"It made {count:,} predictions for {len(self._row):,} test rows.")
        table = pa.concat_tables([part for part in tables if len(part)])
        row, unit = table["row"].to_numpy(), table["unit"].to_numpy()
        order = np.lexsort((row, unit))
        if self._query is not None:
            # Scattered queries were brought together, so the labels are not in the source's order.
            order[np.lexsort((self._row, self._unit))] = order.copy()
        if not (np.array_equal(row[order], self._row) and np.array_equal(unit[order], self._unit)):
            raise BadPredictions("It predicted some test rows twice, and others not at all.")
        prediction = values(table["prediction"])[order]
        if not np.isfinite(prediction).all():
            raise BadPredictions("Some predictions are missing, NaN or infinite.")
        if self._job.data.kind.classifies and ((prediction < 0) | (prediction > 1)).any():
            raise BadPredictions("Predictions must be between 0 and 1.")
        return prediction

    def score(self, prediction: Array, point: str | None = None) -> Score:
        """Pool the groups, or average the folds. Of a grid, score `point`, or else the best here.

        A score that is reported must name its point: the best on the test rows is partly luck.
        """
        names = [recipe.name for recipe in self._job.recipes]
        size = len(prediction) // len(names)
        each = [self._rows(prediction, n * size, (n + 1) * size) for n in range(len(names))]
        chosen = self._best(each) if point is None else names.index(point)
        return Score(self._all(each[chosen]), names[chosen], each[chosen])

    def replicates(self, rows: Predicted) -> dict[str, list[float]]:
        """Of a `Score`'s rows, which have the same entities at every point of a grid."""
        return _replicates(self._metrics, rows, self._entities(0, len(rows.label)))

    def spread(self, rows: Predicted) -> Metrics:
        """The standard deviation of each metric over the folds."""
        each = {m.name: m.by_fold(rows) for m in self._metrics if self._job.data.folds}
        return {name: stdev(scores) if len(scores) > 1 else None for name, scores in each.items()}

    def each_model(
        self, prediction: Array, trees: dict[int, int], point: str | None
    ) -> list[ModelScore]:
        bounds = pairwise(np.searchsorted(self._unit, np.arange(len(self._units) + 1)))
        trained = []
        for unit, (start, stop) in zip(self._units, bounds, strict=True):
            rows = self._rows(prediction, start, stop)
            trained.append(model := self._one(unit, rows, trees.get(unit.number)))
            if unit.group is not None and unit.recipe.name == point and not self._job.data.folds:
                judged, entity = self._metrics[:JUDGED], self._entities(start, stop)
                model.errors = {m.name: jackknife.standard_error(m, rows, entity) for m in judged}
                few = len(self._job.data.groups) <= MOST_PAIRED_GROUPS
                if few and jackknife.draws(rows, entity).max(initial=0) + 1 >= JACKKNIFE_BLOCKS:
                    model.jackknife = _replicates(judged, rows, entity)
        return trained + [
            ModelScore(name=group.name, rows=RowCounts(train=0, test=0), reason=group.skipped)
            for group in self._job.data.groups
            if group.skipped
        ]

    def table(self, prediction: Array) -> pa.Table:
        """As the output folder keeps them."""
        classifies = self._job.data.kind.classifies
        columns = {
            "row": self._row,
            "label": self._label.astype(np.int64) if classifies else self._label,
            "prediction": prediction_table(self._row, prediction)["prediction"],
        }
        if self._weight is not None:
            columns["weight"] = self._weight
        if self._query is not None:
            columns["query"] = self._query
        if self._job.many:
            columns["model"] = pa.array([unit.name for unit in self._units]).take(self._unit)
        return pa.table(columns)

    def _rows(self, prediction: Array, start: int, stop: int) -> Predicted:
        fold = self._unit if self._job.data.folds else None
        rows = Predicted(self._label, prediction, self._weight, self._query, fold)
        return rows.take(slice(start, stop))

    def _entities(self, start: int, stop: int) -> Array | None:
        return None if self._entity is None else self._entity[start:stop]

    def _best(self, points: list[Predicted]) -> int:
        if len(points) == 1:
            return 0
        # Where the deciding metric is undefined, as AUC is for one class, the next decides.
        for metric in self._metrics:
            sign = 1 if metric.higher_is_better else -1
            scores = {n: s for n, rows in enumerate(points) if (s := metric(*rows)) is not None}
            if scores:
                return max(scores, key=lambda n: sign * scores[n])
        return 0

    def _one(self, unit: ModelSpec, test: Predicted, trees: int | None) -> ModelScore:
        metrics, deciding, reason = self._all(test), self._metrics[0].name, None
        if own := self._of_point.get(unit.recipe.name):
            metrics[deciding] = own(*test)
        counted = test.label if test.weight is None else test.label[test.weight > 0]
        if not len(test.label):
            reason = "It has no test rows."
        elif not len(counted):
            reason = "Its test rows all have weight 0."
        elif metrics[deciding] is None:
            one_class = self._job.data.kind.classifies and len(np.unique(counted)) == 1
            reason = "Its test rows have one class." if one_class else f"It has no {deciding}."
        rows = RowCounts(
            train=len(self._job.span("train", unit)),
            valid=len(self._job.span("valid", unit)),
            test=len(test.label),
        )
        return ModelScore(
            name=unit.name,
            rows=rows,
            metrics=metrics,
            trees=trees,
            reason=reason,
            constant=test.constant,
        )

    def _all(self, rows: Predicted) -> Metrics:
        return {metric.name: metric(*rows) for metric in self._metrics}


def _replicates(
    metrics: Sequence[Metric], rows: Predicted, entity: Array | None
) -> dict[str, list[float]]:
    each = {metric.name: jackknife.replicates(metric, rows, entity) for metric in metrics}
    return {name: scores for name, scores in each.items() if scores}


def values(column: pa.ChunkedArray) -> Array:
    """A `prediction` column as a vector or, for several classes, a matrix."""
    if not pa.types.is_list(column.type):
        return column.to_numpy()
    return pc.list_flatten(column).to_numpy().reshape(len(column), -1)


def roc(score: Score) -> list[tuple[float, float]]:
    from sklearn.metrics import roc_curve

    if score.metrics["auc"] is None:
        return []
    label, prediction, weight, *_ = score.rows
    false, true, _ = roc_curve(label, prediction, sample_weight=weight)
    # Evenly along the curve, so that its steep start keeps its shape.
    kept = np.unique(np.searchsorted(false + true, np.linspace(0, 2, CURVE_POINTS)))
    return [(round(false[i], 4), round(true[i], 4)) for i in kept]


def residuals(score: Score) -> list[float]:
    label, prediction, weight, *_ = score.rows
    errors, shares = prediction - label, np.linspace(0, 1, CURVE_POINTS)
    if weight is None:
        percentiles = np.quantile(errors, shares)
    else:
        counted = np.flatnonzero(weight)
        order = counted[np.argsort(errors[counted])]
        below = weight[order].cumsum()
        percentiles = errors[order][np.searchsorted(below, shares * below[-1])]
    return [float(f"{value:.5g}") for value in percentiles]
