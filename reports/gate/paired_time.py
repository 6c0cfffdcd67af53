"""The sequential gate for two sides that take their samples in turns.

A turn is a fresh process on each side, and some pairs of warm samples from them. The ratio
within a pair cancels drift. A fast process is fast in all its pairs, so the unit of evidence
is the turn, and the error is that of the turns' means. All sums are on the logarithms of ratios.
"""

from collections.abc import Sequence
from math import hypot, log1p, sqrt
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from boostbench.reports.analysis import ratios
from boostbench.reports.analysis.grouping import grouped
from boostbench.reports.gate.unpaired_time import BETWEEN_PROCESS_SD, Sides
from boostbench.reports.gate.verdict import Change

Turn = Sequence[tuple[float, float]]
"""The base's and the new side's time, in each pair."""

MIN_PAIRS, MAX_PAIRS = 5, 30
"""In a turn. Between these, its samples take about as long as starting its processes did."""
MIN_TURNS = 3
"""No verdict stops the sampling earlier, so that one process cannot decide it."""
ALPHA_SPENDING = {3: 0.03, 4: 0.05, 5: 0.1, 6: 0.37} | dict.fromkeys(range(7, 13), 0.05)
"""The share of the false-alarm rate that the interim analysis after each turn may spend."""
MAX_TURNS = max(ALPHA_SPENDING)
GROSS_SHARE = (1 - sum(ALPHA_SPENDING.values())) / MAX_TURNS
"""The share of each interim analysis's second test, for gross changes."""
RULE_OUT, RULE_OUT_CONFIDENCE = 0.05, 0.98
"""Sampling stops once a change of this size is ruled out with this confidence."""


class Estimate(NamedTuple):
    turns: int
    pairs: int
    shift: float
    between: float
    """The standard deviation of the turns' means."""
    within: float
    """What it would be if all processes were equally fast."""

    def margin(self, level: float) -> float:
        """Half-width of the t interval over the turns, however much processes differ."""
        return -float(stdtrit(self.turns - 1, level)) * self.between / sqrt(self.turns)

    def interim_margin(self, level: float) -> float:
        """Half-width of the t interval at this interim analysis (alpha spending)."""
        return self.margin(level * ALPHA_SPENDING[min(self.turns, MAX_TURNS)])

    def gross_margin(self, level: float) -> float:
        """Narrower while turns are few, since it takes the variation between processes as known."""
        within = stdtrit(self.pairs - self.turns, level) * self.within
        between = ndtri(level) * max(BETWEEN_PROCESS_SD, self.between)
        return hypot(within, between) / sqrt(self.turns)


def turns_of(sides: Sides) -> list[Turn]:
    """Those with a spread. The first release numbered no processes, and took five pairs."""
    turns = grouped(
        enumerate(ratios.paired_samples(*sides)),
        lambda item: (
            tuple(sample.process for sample in item[1] if sample.process) or item[0] // MIN_PAIRS
        ),
    )
    return [[(base.total, new.total) for _, (base, new) in turn] for turn in turns if len(turn) > 1]


def times(cells: Sequence[Sides], thresholds: Sequence[float], level: float) -> list[Change]:
    changes = []
    for turns, threshold in zip(map(turns_of, cells), thresholds, strict=True):
        if sum(map(len, turns)) < MIN_PAIRS:
            changes.append(Change(verdict="unjudged", note="too few samples"))
            continue
        changes.append(time(turns, threshold, level))
        if not settled(turns, threshold, level):
            changes[-1].note = "sampling ended before the verdict was clear"
    return changes


def time(turns: Sequence[Turn], threshold: float, level: float) -> Change:
    """Judge the turns so far. `level` is the chance of a false alarm over all the analyses."""
    estimate = _estimate(turns)
    margin = estimate.gross_margin(level * GROSS_SHARE)
    if estimate.turns >= MIN_TURNS:
        margin = min(margin, estimate.interim_margin(level))
    logs = estimate.shift - margin, estimate.shift, estimate.shift + margin
    base, new = (ratios.clipped_mean(p[side] for turn in turns for p in turn) for side in (0, 1))
    return Change.of_cost((base, new), logs, threshold)


def settled(turns: Sequence[Turn], threshold: float, level: float) -> bool:
    """Whether the verdict is clear, so that more turns are not worth their time."""
    if len(turns) < MIN_TURNS:
        return False
    estimate = _estimate(turns)
    # Only the t interval may end the sampling: a few fast processes would mislead the other test.
    if abs(estimate.shift) > max(estimate.interim_margin(level), log1p(threshold)):
        return True
    # What looks like a gain is followed up too: an upgrade's gain is an answer that users want.
    reach = abs(estimate.shift) + estimate.margin(1 - RULE_OUT_CONFIDENCE)
    return reach < log1p(max(RULE_OUT, threshold))


def _estimate(turns: Sequence[Turn]) -> Estimate:
    logs = np.log([new / base for turn in turns for base, new in turn])
    clipped = np.array(ratios.clip(logs.tolist()))
    each = np.split(clipped, np.cumsum([len(turn) for turn in turns[:-1]]).astype(int))
    means = [float(turn.mean()) for turn in each]
    # Clipping narrows the scatter more than it steadies the mean. This is Huber's correction.
    kept = float(np.mean(clipped == logs))
    between = float(np.std(means, ddof=1)) / kept if len(turns) > 1 else 0
    within = sqrt(fmean(turn.var(ddof=1) / len(turn) for turn in each)) / kept
    return Estimate(len(turns), len(logs), float(clipped.mean()), between, within)
