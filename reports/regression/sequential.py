"""The sequential gate for two sides that take their samples in turns.

A turn is a fresh process on each side, and `PAIRS` pairs of warm samples from them. The ratio
within a pair cancels drift. A process that is lucky is so in all its pairs, so the unit of evidence
is the turn, and the error is that of the turns' means. All sums are on the logarithms of ratios.
"""

from collections.abc import Sequence
from math import hypot, log1p, sqrt
from statistics import median
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from boostbench.reports.regression.unpaired import BETWEEN_PROCESS_SD
from boostbench.reports.regression.verdict import Change

PAIRS = 5
"""Starting a process costs several samples' time, so each takes a few."""
MIN_TURNS = 3
"""No verdict stops the sampling earlier, so that one process cannot decide it."""
ALPHA_SPENDING = {3: 0.03, 4: 0.05, 5: 0.1, 6: 0.37} | dict.fromkeys(range(7, 13), 0.05)
"""The share of the false-alarm rate that the look after each turn may spend."""
MAX_TURNS = max(ALPHA_SPENDING)
GROSS_SHARE = (1 - sum(ALPHA_SPENDING.values())) / MAX_TURNS
"""The share of each look's second test, for gross changes."""
CLIP = 1.5
"""In standard deviations. A pair across a jump in the machine's speed counts as no further out."""
RULE_OUT, RULE_OUT_CONFIDENCE = 0.05, 0.98
"""Sampling stops once a change of this size is ruled out with this confidence."""


class Estimate(NamedTuple):
    turns: int
    shift: float
    between: float
    """The standard deviation of the turns' means."""
    within: float
    """What it would be if no process were luckier than another."""

    def margin(self, level: float) -> float:
        """Student's margin over the turns, which assumes nothing about how processes differ."""
        return -float(stdtrit(self.turns - 1, level)) * self.between / sqrt(self.turns)

    def look_margin(self, level: float) -> float:
        """Student's margin at the share of `level` that the look after this turn may spend."""
        return self.margin(level * ALPHA_SPENDING[min(self.turns, MAX_TURNS)])

    def gross_margin(self, level: float) -> float:
        """A margin that is narrower while turns are few, by taking the processes' luck as known."""
        within = stdtrit(self.turns * (PAIRS - 1), level) * self.within
        return hypot(within, ndtri(level) * max(BETWEEN_PROCESS_SD, self.between)) / sqrt(
            self.turns
        )


def order(turn: int) -> tuple[int, int]:
    """Which side goes first and second in a turn's pairs, with 0 for the base."""
    return (1, 0) if turn % 2 else (0, 1)


def time(base: Sequence[float], new: Sequence[float], threshold: float, level: float) -> Change:
    """Judge the whole turns so far. `level` is the chance of a false alarm over all the looks."""
    estimate = _estimate(base, new)
    margin = estimate.gross_margin(level * GROSS_SHARE)
    if estimate.turns >= MIN_TURNS:
        margin = min(margin, estimate.look_margin(level))
    logs = estimate.shift - margin, estimate.shift, estimate.shift + margin
    return Change.of_cost((median(base), median(new)), logs, threshold)


def settled(base: Sequence[float], new: Sequence[float], threshold: float, level: float) -> bool:
    """Whether the verdict is clear, so that more turns are not worth their time."""
    if min(len(base), len(new)) < MIN_TURNS * PAIRS:
        return False
    estimate = _estimate(base, new)
    # Only the test that assumes nothing may end the sampling: a run of luck would fool the other.
    if abs(estimate.shift) > max(estimate.look_margin(level), log1p(threshold)):
        return True
    # What looks like a gain is followed up too: an upgrade's gain is an answer that users want.
    reach = abs(estimate.shift) + estimate.margin(1 - RULE_OUT_CONFIDENCE)
    return reach < log1p(max(RULE_OUT, threshold))


def _estimate(base: Sequence[float], new: Sequence[float]) -> Estimate:
    turns = min(len(base), len(new)) // PAIRS
    ratios = np.log(np.divide(new[: turns * PAIRS], base[: turns * PAIRS])).reshape(turns, PAIRS)
    middle = np.median(ratios)
    reach = CLIP * np.median(abs(ratios - middle)) / ndtri(0.75)
    clipped = ratios.clip(middle - reach, middle + reach)
    # Clipping narrows the scatter more than it steadies the mean. This is Huber's correction.
    kept = np.mean(clipped == ratios)
    between = clipped.mean(axis=1).std(ddof=1) / kept if turns > 1 else 0
    within = sqrt(clipped.var(axis=1, ddof=1).mean() / PAIRS) / kept
    return Estimate(turns, float(clipped.mean()), float(between), float(within))
