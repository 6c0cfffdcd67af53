"""The verdicts on a cell's memory and parity."""

from math import log, sqrt
from statistics import NormalDist, fmean, median, stdev

from boostbench.reports.gate.verdict import Change
from boostbench.reports.results import Cell

MEMORY_NOISE = 0.07
"""The least standard deviation assumed for the log ratio of two peaks. A peak is sampled, and it
moves with garbage collection and with how many processes share the same libraries."""
ROUNDING = 1e-9
"""Sums of the same numbers in another order differ by less than this share."""


def memory(base: Cell, new: Cell, threshold: float, level: float) -> Change:
    before, after = _peaks(base), _peaks(new)
    if not before or not after:
        return Change(verdict="unjudged", note="not measured")
    ratios = [log(b / a) for a, b in zip(before, after, strict=False)]
    noise = max(MEMORY_NOISE, stdev(ratios) if len(ratios) > 1 else 0)
    shift, margin = fmean(ratios), NormalDist().inv_cdf(1 - level) * noise / sqrt(len(ratios))
    logs = shift - margin, shift, shift + margin
    return Change.of_cost((median(before), median(after)), logs, threshold)


def _peaks(cell: Cell) -> list[int]:
    return [peak for peak in cell.peaks or [cell.peak_memory or 0] if peak > 0]


def parity(base: Cell, new: Cell, improved: bool) -> Change:
    """Only a step to or from `different` counts, and not one that `improved` the model."""
    before, after = base.verdict, new.verdict
    change = Change(verdict="unchanged", base=before, new=after)
    if before is None or after is None:
        change.verdict = "unjudged"
    elif before == "different" and after in ("identical", "equivalent"):
        change.verdict = "better"
    elif before != "different" and after == "different":
        if improved:
            change.note = "The model changed: it now differs from the reference's, and is better."
        else:
            change.verdict = "worse"
    return change
