"""Where a series of measurements moved to a new level."""

from collections.abc import Sequence
from math import sqrt

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Values = NDArray[np.float64]

# Fewer runs than this at a level are noise of the machine, and not a step.
RUNS = 3
# Values closer than this, relative to their size, are the same.
SAME = 1e-6
# Chosen by simulation: at 4, independent noise alone hardly ever makes a step.
PENALTY = 4.0


def in_time(seconds: Sequence[float], smallest: float) -> list[int]:
    """Return the positions at which a new level begins, at least `smallest` off the last one."""
    return _levels(np.log(seconds), float(np.log1p(smallest)))


def in_quality(scores: Sequence[float]) -> list[int]:
    """Training repeats itself, so every change counts, unless the score is seen to be noisy."""
    values = np.asarray(scores)
    changed = ~np.isclose(values[1:], values[:-1], rtol=SAME, atol=0)
    if len(values) >= 2 * RUNS and changed.mean() > 0.5:
        return _levels(values, 0)
    return [int(position) + 1 for position in np.flatnonzero(changed)]


def _levels(values: Values, smallest: float) -> list[int]:
    """Propose steps with PELT, then drop the least certain one for as long as it is in doubt."""
    import ruptures  # it takes half a second, which logging a run would pay too

    size = len(values)
    if size < 2 * RUNS:
        return []
    # A running median removes lone slow runs, and leaves the edge of a step where it is.
    smooth = np.median(sliding_window_view(np.pad(values, 2, "reflect"), 5), axis=1)
    # Short series get a higher penalty, since their noise is itself a rough guess.
    penalty = PENALTY * (np.log(size) + 30 / size)
    search = ruptures.KernelCPD("linear", min_size=2).fit(
        (smooth - smooth[0]) / _long_run_sd(values)
    )
    edges = [0, *(int(edge) for edge in search.predict(pen=penalty))]
    values = np.clip(values, smooth.min(), smooth.max())
    while len(edges) > 2:
        lengths = np.diff(edges)
        levels = np.add.reduceat(values, edges[:-1]) / lengths
        before, after, heights = lengths[:-1], lengths[1:], np.abs(np.diff(levels))
        evidence = heights**2 * before * after / (before + after)
        needed = penalty * _long_run_variance(values - np.repeat(levels, lengths))
        doubtful = (evidence < needed) | (heights < smallest) | (np.minimum(before, after) < RUNS)
        if not doubtful.any():
            break
        del edges[1 + int(np.argmin(np.where(doubtful, evidence, np.inf)))]
    return edges[1:-1]


def _long_run_sd(values: Values) -> float:
    """Return the long-run standard deviation, from differences, which steps hardly inflate.

    A machine that drifts makes neighbours more alike than runs that lie further apart.
    """
    least = SAME * (float(np.ptp(values)) or 1)
    # For normal noise, the median size of a difference is 0.954 standard deviations.
    lags = 1, int(np.clip(len(values) // 10, 1, 10))
    spreads = [float(np.median(np.abs(values[n:] - values[:-n]))) / 0.954 for n in lags]
    near, far = max(spreads[0], least), max(*spreads, least)
    return far * sqrt(2 * (far / near) ** 2 - 1)


def _long_run_variance(residuals: Values) -> float:
    """Return the long-run variance: on a machine that drifts, a slow stretch proves little."""
    power = residuals @ residuals
    correlation = max(float(residuals[1:] @ residuals[:-1] / power), 0) if power else 0
    return float(power / len(residuals) * (1 + correlation) / (1 - correlation))
