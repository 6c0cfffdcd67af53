"""The verdicts on a cell's memory, quality and parity."""

from math import log, sqrt
from statistics import NormalDist, fmean, median, stdev
from typing import get_args

from boostbench.reports.gate.record import Change, Outcome
from boostbench.reports.lineup import scored
from boostbench.reports.results import Cell, Verdict

MEMORY_NOISE = 0.07
"""The least standard deviation assumed for the log ratio of two peaks. A peak is sampled, and it
moves with garbage collection and with how many processes share the same libraries."""
ROUNDING = 1e-9
"""Sums of the same numbers in another order differ by less than this."""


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


def quality(base: Cell, new: Cell, metric: str, higher_is_better: bool, tolerance: float) -> Change:
    before, after = scored(base.metrics, metric), scored(new.metrics, metric)
    if before is None or after is None:
        return Change(verdict="unjudged", base=before, new=after, note="no score")
    gain = (after - before) * (1 if higher_is_better else -1)
    verdict: Outcome = "unchanged"
    if abs(gain) > max(tolerance * abs(before), ROUNDING):
        verdict = "better" if gain > 0 else "worse"
    return Change(verdict=verdict, base=before, new=after, ratio=after / before if before else None)


def parity(base: Cell, new: Cell) -> Change:
    before, after = (cell.parity.verdict if cell.parity else None for cell in (base, new))
    if before is None or after is None:
        return Change(verdict="unjudged", base=before, new=after)
    distance = get_args(Verdict).index
    verdict: Outcome = "unchanged"
    if before != after:
        verdict = "worse" if distance(after) > distance(before) else "better"
    return Change(verdict=verdict, base=before, new=after)
