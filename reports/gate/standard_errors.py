"""Whether two scores differ by more than the choice of test rows explains."""

from collections.abc import Sequence
from math import hypot, inf, sqrt
from statistics import fmean, stdev
from typing import NamedTuple

from scipy.special import stdtrit

from boostbench.reports.analysis.ranking import scored
from boostbench.reports.analysis.scores import jackknife_error
from boostbench.reports.results import JACKKNIFE_BLOCKS, Cell, ModelScore

TRIMMED = 2
"""Blocks that are left out at either end."""
PAIRED_SHARE = 0.4
"""Without paired replicates, the standard error of a difference is taken as this share of one
score's own: two similar models err on mostly the same rows."""


class Error(NamedTuple):
    """A standard error, with its degrees of freedom."""

    size: float
    freedom: float = inf

    def margin(self, level: float) -> float:
        """What chance exceeds, in one direction, with probability `level`."""
        return self.size * float(stdtrit(min(self.freedom, 1e6), 1 - level))


def paired(base: Cell | ModelScore, new: Cell | ModelScore, metric: str) -> Error | None:
    """The error of the difference between two scores of the same test rows."""
    before, after = (side.jackknife.get(metric, []) for side in (base, new))
    if not before or len(before) != len(after):
        return None
    differences = [b - a for a, b in zip(before, after, strict=True)]
    return Error(jackknife_error(differences), len(before) - 1)


def trimmed(base: ModelScore, new: ModelScore, metric: str) -> tuple[float, Error] | None:
    """The difference and its error without the extreme blocks (Yuen's test on pseudo-values).

    In a small group, one row that a model misses by far can hide a loss on all the others.
    """
    before, after = (side.jackknife.get(metric, []) for side in (base, new))
    if not len(before) == len(after) == JACKKNIFE_BLOCKS:
        return None
    count = JACKKNIFE_BLOCKS
    whole = (new.metrics[metric] or 0) - (base.metrics[metric] or 0)
    pseudo = (count * whole - (count - 1) * (b - a) for a, b in zip(before, after, strict=True))
    kept = sorted(pseudo)[TRIMMED:-TRIMMED]
    winsorized = [*kept, *[kept[0], kept[-1]] * TRIMMED]
    return fmean(kept), Error(stdev(winsorized) * sqrt(count) / len(kept), len(kept) - 1)


def of_cells(base: Cell, new: Cell, metric: str) -> Error:
    if (error := paired(base, new, metric)) is not None:
        return error
    before, after = (cell.jackknife.get(metric, []) for cell in (base, new))
    if before or after:
        return Error(PAIRED_SHARE * jackknife_error(before or after))
    return Error(PAIRED_SHARE * _from_row_count(base, metric))


def of_groups(base: ModelScore, new: ModelScore, metric: str) -> Error | None:
    """The error of a group's difference, unpaired. None where its rows cannot show one."""
    before, after = (model.errors.get(metric) for model in (base, new))
    if before is None and after is None:
        return None
    size = hypot(
        _from_row_count(base, metric) if before is None else before,
        _from_row_count(new, metric) if after is None else after,
    )
    return Error(size, 2 * (min(new.rows.test, JACKKNIFE_BLOCKS) - 1))


def of_mean(values: Sequence[float]) -> Error:
    return Error(stdev(values) / sqrt(len(values)), len(values) - 1)


def _from_row_count(of: Cell | ModelScore, metric: str) -> float:
    """A rough standard error of a score that was stored without one."""
    score = scored(of.metrics, metric) or 0
    is_share = metric.partition("@")[0] in ("auc", "pr_auc", "ndcg", "map")
    spread = sqrt(abs(score * (1 - score))) if is_share else abs(score)
    return spread / sqrt(of.rows.test) if of.rows and of.rows.test else 0
