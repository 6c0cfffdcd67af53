"""The sequential gate for two sides that take their samples in turns.

A turn is a fresh process on each side, and `PAIRS` pairs of warm samples from them. The ratio
within a pair cancels drift. A fast process is fast in all its pairs, so the unit of evidence
is the turn, and the error is that of the turns' means. All sums are on the logarithms of ratios.
"""

from collections.abc import Sequence
from math import hypot, log1p, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from boostbench.reports.analysis import ratios
from boostbench.reports.gate.unpaired_time import BETWEEN_PROCESS_SD, Sides
from boostbench.reports.gate.verdict import Change

PAIRS = 5
"""Starting a process costs several samples' time, so each takes a few."""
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
        within = stdtrit(self.turns * (PAIRS - 1), level) * self.within
        between = ndtri(level) * max(BETWEEN_PROCESS_SD, self.between)
        return hypot(within, between) / sqrt(self.turns)


def order(turn: int) -> tuple[int, int]:
    """Which side goes first and second in a turn's pairs, with 0 for the base."""
    return (1, 0) if turn % 2 else (0, 1)


def times(cells: Sequence[Sides], thresholds: Sequence[float], level: float) -> list[Change]:
    changes = []
    for sides, threshold in zip(cells, thresholds, strict=True):
        base, new = ratios.pairs(*sides)
        if len(base) < PAIRS:
            changes.append(Change(verdict="unjudged", note="too few samples"))
            continue
        changes.append(time(base, new, threshold, level))
        if not settled(base, new, threshold, level):
            changes[-1].note = "sampling ended before the verdict was clear"
    return changes


def time(base: Sequence[float], new: Sequence[float], threshold: float, level: float) -> Change:
    """Judge the pairs so far. `level` is the chance of a false alarm over all the analyses."""
    estimate = _estimate(base, new)
    margin = estimate.gross_margin(level * GROSS_SHARE)
    if estimate.turns >= MIN_TURNS:
        margin = min(margin, estimate.interim_margin(level))
    logs = estimate.shift - margin, estimate.shift, estimate.shift + margin
    return Change.of_cost((ratios.clipped_mean(base), ratios.clipped_mean(new)), logs, threshold)


def settled(base: Sequence[float], new: Sequence[float], threshold: float, level: float) -> bool:
    """Whether the verdict is clear, so that more turns are not worth their time."""
    if min(len(base), len(new)) < MIN_TURNS * PAIRS:
        return False
    estimate = _estimate(base, new)
    # Only the t interval may end the sampling: a few fast processes would mislead the other test.
    if abs(estimate.shift) > max(estimate.interim_margin(level), log1p(threshold)):
        return True
    # What looks like a gain is followed up too: an upgrade's gain is an answer that users want.
    reach = abs(estimate.shift) + estimate.margin(1 - RULE_OUT_CONFIDENCE)
    return reach < log1p(max(RULE_OUT, threshold))


def _estimate(base: Sequence[float], new: Sequence[float]) -> Estimate:
    turns = min(len(base), len(new)) // PAIRS
    logs = np.log(np.divide(new[: turns * PAIRS], base[: turns * PAIRS]))
    clipped = np.reshape(ratios.clip(logs.tolist()), (turns, PAIRS))
    # Clipping narrows the scatter more than it steadies the mean. This is Huber's correction.
    kept = np.mean(clipped.ravel() == logs)
    between = clipped.mean(axis=1).std(ddof=1) / kept if turns > 1 else 0
    within = sqrt(clipped.var(axis=1, ddof=1).mean() / PAIRS) / kept
    return Estimate(turns, ratios.paired_log_ratio(new, base), float(between), float(within))
