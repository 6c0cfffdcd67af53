"""The verdict on a cell's quality: its metric, a second metric, and each of its groups."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

from boostbench.reports.analysis.ranking import scored
from boostbench.reports.gate import standard_errors
from boostbench.reports.gate.thresholds import ROUNDING
from boostbench.reports.gate.verdict import Change, Outcome
from boostbench.reports.render import numbers
from boostbench.reports.results import SCORING, Cell, ModelScore, Results, WorkloadRecord

# The smallest changes that count, as fractions of the base's score.
SMALLEST = 0.002
SMALLEST_IN_SECOND_METRIC = 0.05
SMALLEST_IN_ONE_GROUP = 0.10
SMALLEST_IN_AVERAGE_GROUP = 0.02
# On a small test set, the suite's strict level would let a large loss pass.
LARGE, LARGE_LEVEL = 0.05, 0.05
LARGE_IN_ONE_GROUP = 0.25
# Where parity has found another model, only the direction of the change is in question.
DIRECTION_LEVEL, LARGE_DIRECTION_LEVEL = 0.05, 0.2
# AUC ignores calibration, and a few outliers can hide all other rows from RMSE.
SECOND_METRIC = {"auc": "logloss", "rmse": "mae"}


class Side(NamedTuple):
    results: Results
    cell: Cell

    @property
    def settings(self) -> dict[str, Any]:
        """The workload as the suite gave it."""
        return self.results.suite.get("workloads", {}).get(self.cell.workload, {})

    @property
    def workload(self) -> WorkloadRecord:
        return self.results.workload_of(self.cell)

    @property
    def reference(self) -> Cell | None:
        key = self.cell.key._replace(engine=self.results.reference)
        return next((cell for cell in self.results.cells if cell.key == key), None)

    def lead(self) -> float:
        """By how much the cell's metric is better than its reference's, or 0 if that is unknown."""
        workload, reference = self.workload, self.reference
        ours = scored(self.cell.metrics, workload.metric)
        theirs = scored(reference.metrics, workload.metric) if reference else None
        if ours is None or theirs is None:
            return 0
        return ours - theirs if workload.higher_is_better else theirs - ours


@dataclass(frozen=True)
class Criterion:
    """A metric, and the smallest change in it that counts."""

    name: str
    higher_is_better: bool
    smallest: float

    def scores(self, base: Cell | ModelScore, new: Cell | ModelScore) -> tuple[float, float] | None:
        before, after = scored(base.metrics, self.name), scored(new.metrics, self.name)
        return None if before is None or after is None else (before, after)

    def gain(self, before: float, after: float) -> float:
        if abs(after - before) <= ROUNDING * abs(before):
            return 0
        return after - before if self.higher_is_better else before - after

    def describe(self, before: float, after: float) -> str:
        return f"{numbers.metric(self.name)} {before:.6g} → {after:.6g}"


def shared_metric(base: Side, new: Side) -> Criterion:
    """The new run's main metric, or RMSE where the objective chose one that the base run lacks.

    That base run had another objective, quantile or power, or was made when RMSE judged them all.
    """
    before, after = base.workload, new.workload
    parameters = before.metric_parameter, after.metric_parameter
    rescaled = before.metric == after.metric and None not in parameters and len({*parameters}) > 1
    lacking = after.metric not in base.cell.metrics and not new.settings.get("metric")
    if (rescaled or lacking) and all("rmse" in side.cell.metrics for side in (base, new)):
        return Criterion("rmse", False, SMALLEST)
    return Criterion(after.metric, after.higher_is_better, SMALLEST)


def outdated(base: Side, new: Side) -> str | None:
    """Why a side's scores cannot be used, if an earlier release computed them wrongly."""
    workloads = [base.workload, new.workload]
    if _chosen_by_other_metrics(base, new):
        return (
            "Quality has no verdict: the base run is from an earlier boostbench, which chose "
            f"its model by RMSE and not by {numbers.metric(new.workload.metric)}. Run it again "
            "with this one."
        )
    same_data = workloads[0].fingerprint == workloads[1].fingerprint
    weighted = same_data and any(workload.weighted for workload in workloads)
    for name, side, workload in zip(("base", "new"), (base, new), workloads, strict=True):
        if workload.scoring >= SCORING:
            continue
        if weighted or side.settings.get("weight"):
            fault = "ignored the weights in its metrics"
        # The parameters of a grid have an entry for each point.
        elif side.cell.point is not None and len(side.cell.params) > 1:
            fault = "chose the grid's winner on the test rows"
        else:
            continue
        return (
            f"Quality has no verdict: the {name} run is from an earlier boostbench, which {fault}. "
            "Run it again with this one."
        )
    return None


def _chosen_by_other_metrics(base: Side, new: Side) -> bool:
    """Whether, with the same settings, RMSE chose the base's best round or its grid's winner.

    If the objective's metric chose another for the new run, neither metric is fair to both.
    """
    keys = ("params", "grid", "metric", new.cell.library)
    unchanged = all(base.settings.get(key) == new.settings.get(key) for key in keys)
    return (
        unchanged
        and not isinstance(new.settings.get(new.cell.library), str)
        and base.workload.metric == "rmse" != new.workload.metric
        and (base.cell.trees, base.cell.point) != (new.cell.trees, new.cell.point)
    )


def judge(base: Side, new: Side, threshold: float | None, level: float) -> Change:
    """`threshold` is the workload's own, which decides on its metric without an interval."""
    metric = shared_metric(base, new)
    before, after = (scored(side.cell.metrics, metric.name) for side in (base, new))
    change = Change(verdict="unjudged", base=before, new=after)
    if before is None or after is None:
        return change.model_copy(update={"note": "no score"})
    if outdated(base, new):
        return change
    if threshold is not None:
        metric = Criterion(metric.name, metric.higher_is_better, threshold)
    gain = metric.gain(before, after)
    by_entity = new.settings.get("split", {}).get("group")
    paired = any(metric.name in side.cell.jackknife for side in (base, new))
    if gain and threshold is None and by_entity and not paired:
        # An error from the number of rows would be too small.
        return change.model_copy(update={"note": "too few entities among the test rows"})
    margin = 0.0 if threshold is not None else _margin(base, new, metric, level)
    needed = max(metric.smallest * abs(before), margin)
    change.verdict = _verdict(gain, needed)
    if before:
        change.ratio, change.detectable = after / before, needed / abs(before)
        change.interval = change.ratio - margin / abs(before), change.ratio + margin / abs(before)
    if _reseeded(base, new):
        if threshold is None and gain:
            change.verdict = "unchanged"
            change.note = "Only the seed differs, so the change in quality is training noise."
        return change
    if change.verdict == "unchanged" and abs(gain) > metric.smallest * abs(before):
        change.note = (
            f"The change in {numbers.metric(metric.name)} is within the noise of the test rows, "
            f"±{margin:.2g}."
        )
    _judge_further(change, base, new, metric, level)
    return change


def _judge_further(change: Change, base: Side, new: Side, first: Criterion, level: float) -> None:
    """Add the losses that the pooled metric does not show."""
    metrics = [first]
    if first.name in SECOND_METRIC and not new.settings.get("metric"):
        smallest = max(first.smallest, SMALLEST_IN_SECOND_METRIC)
        metrics.append(second := Criterion(SECOND_METRIC[first.name], False, smallest))
        if scores := second.scores(base.cell, new.cell):
            needed = max(smallest * abs(scores[0]), _margin(base, new, second, level))
            if second.gain(*scores) < -needed:
                change.losses.append(second.describe(*scores))
    # The score of folds is already their mean, and no fold matters by itself.
    for metric in [] if new.workload.folds else metrics:
        if loss := _group_loss(base.cell, new.cell, metric, level / len(metrics)):
            change.losses.append(loss.text)
            change.groups = list(dict.fromkeys([*change.groups, *loss.groups]))
    if change.verdict == "worse" and (scores := first.scores(base.cell, new.cell)):
        change.losses.insert(0, first.describe(*scores))
    if change.losses:
        change.verdict = "worse"


def _margin(base: Side, new: Side, metric: Criterion, level: float) -> float:
    """The change in a pooled score that the test rows do not explain."""
    error = standard_errors.of_cells(base.cell, new.cell, metric.name)
    size = abs(scored(base.cell.metrics, metric.name) or 0)
    large = max(LARGE, 2 * metric.smallest) * size
    margin = min(error.margin(level), max(large, error.margin(LARGE_LEVEL)))
    improved = metric.gain(*metric.scores(base.cell, new.cell) or (0, 0)) > 0
    if improved and new.cell.verdict == "different" and new.lead() >= 0:
        large_margin = max(large / 2, error.margin(LARGE_DIRECTION_LEVEL))
        return min(error.margin(DIRECTION_LEVEL), large_margin)
    return margin


def _verdict(gain: float, needed: float) -> Outcome:
    if abs(gain) <= needed:
        return "unchanged"
    return "better" if gain > 0 else "worse"


def _reseeded(base: Side, new: Side) -> bool:
    """Whether the plain library got other seeds and nothing else, and the cell has its model.

    An interval over the test rows cannot show this: one seed's model may really be the better.
    """
    before, after = base.reference, new.reference
    if before is None or after is None or "custom" in (before.info.role, after.info.role):
        return False
    return (
        before.params != after.params
        and _without_seeds(before.params) == _without_seeds(after.params)
        and base.results.versions == new.results.versions
        and all(side.cell.verdict in ("identical", "equivalent") for side in (base, new))
    )


def _without_seeds(params: dict[str, Any]) -> dict[str, Any]:
    return {
        name: _without_seeds(value) if isinstance(value, dict) else value
        for name, value in params.items()
        if not name.endswith(("seed", "random_state"))
    }


class GroupLoss(NamedTuple):
    text: str
    groups: list[str]


class GroupChange(NamedTuple):
    name: str
    before: float
    after: float
    gain: float
    error: standard_errors.Error | None
    paired: standard_errors.Error | None
    trimmed: tuple[float, standard_errors.Error] | None

    def is_clear_loss(self, level: float, groups: int) -> bool:
        if self.error is None:
            return False
        if self.paired is None:
            return -self.gain > self.error.margin(level / groups)
        if -self.gain > LARGE_IN_ONE_GROUP * abs(self.before):
            level = max(level, LARGE_LEVEL / 2)
        estimates = filter(None, [(self.after - self.before, self.paired), self.trimmed])
        direction = 1 if self.after > self.before else -1
        return any(direction * size > error.margin(level / groups / 2) for size, error in estimates)

    @property
    def relative_gain(self) -> float:
        """Bounded, so that a group with a score near 0 cannot decide the mean."""
        return self.gain and 2 * self.gain / (abs(self.before) + abs(self.after))


def _group_loss(base: Cell, new: Cell, metric: Criterion, level: float) -> GroupLoss | None:
    """Find single groups that are clearly worse, and a loss that many small groups share."""
    groups = sorted(_group_changes(base, new, metric), key=lambda group: group.relative_gain)
    if len(groups) < 2:
        return None
    smallest = max(metric.smallest, SMALLEST_IN_ONE_GROUP)
    worse = [
        group
        for group in groups
        if -group.gain > smallest * abs(group.before)
        and group.is_clear_loss(level / 2, len(groups))
    ]
    gains = [group.relative_gain for group in groups]
    loss, name = -fmean(gains), numbers.metric(metric.name)
    shared = loss > max(
        metric.smallest, SMALLEST_IN_AVERAGE_GROUP, standard_errors.of_mean(gains).margin(level / 2)
    )
    if shared:
        # Chance moves groups both ways, so those are named that lost more than any other gained.
        clear = {group.name for group in worse}
        worse = [
            g for g in groups if g.name in clear or -g.relative_gain > max(smallest, gains[-1])
        ]
    parts = [f"{name} of the average group by {loss:.0%}"] if shared else []
    if worse:
        listed = numbers.listing(f"{g.name} ({g.before:.4g} → {g.after:.4g})" for g in worse)
        parts.append(f"{name} in {len(worse):,} of {len(groups):,} groups: {listed}")
    return GroupLoss("; ".join(parts), [group.name for group in worse]) if parts else None


def _group_changes(base: Cell, new: Cell, metric: Criterion) -> Iterator[GroupChange]:
    earlier = base.chosen_models
    for name, model in new.chosen_models.items():
        if name in earlier and (scores := metric.scores(earlier[name], model)):
            error = standard_errors.of_groups(earlier[name], model, metric.name)
            paired = standard_errors.paired(earlier[name], model, metric.name)
            trimmed = standard_errors.trimmed(earlier[name], model, metric.name)
            yield GroupChange(name, *scores, metric.gain(*scores), error, paired, trimmed)
