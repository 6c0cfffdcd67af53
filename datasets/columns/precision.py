"""Finds the columns whose values float32 would merge, such as 20240301 and 20240302."""

import numpy as np
import pandas as pd

from boostbench.datasets.encoding import LARGEST, Exact, difference, rescale, to_float32

# Four times the libraries' usual number of bins.
SAMPLE = 1024
# Enough for a few sentinels, such as -1 and 0, and the real value next to them.
EXTREMES = 8
# float32 holds every whole number up to here.
MAX_INT = 2**24
# Any column of measurements loses a few values by chance.
MERGED_SHARE = 0.02


class DistinctSample:
    """A column's extremes and some other distinct values, whatever the order of its rows."""

    def __init__(self) -> None:
        self.values: Exact = np.empty(0)
        """In ascending order."""
        self._largest_hash: np.uint64 | None = None
        """None for as long as `values` has every distinct value."""

    def add(self, values: Exact) -> None:
        if not len(self.values):
            # A full sample rules out most values by their hashes, which is cheaper than sorting.
            self._add(values[: 4 * SAMPLE])
        self._add(values)

    def _add(self, values: Exact) -> None:
        if self._largest_hash is not None:
            low, high = self.values[EXTREMES - 1], self.values[-EXTREMES]
            with np.errstate(invalid="ignore"):
                extreme = (values < low) | (values > high)
            values = values.compress(extreme | (_hashes(values) < self._largest_hash))
        values = pd.unique(values)
        values = values[np.abs(values.real) <= LARGEST]
        if not len(values):
            return
        self.values = np.union1d(self.values, values + 0.0)
        if len(self.values) >= SAMPLE:
            hashes = _hashes(self.values)
            self._largest_hash = np.partition(hashes, SAMPLE - 1)[SAMPLE - 1]
            kept = hashes <= self._largest_hash
            kept[:EXTREMES] = kept[-EXTREMES:] = True
            self.values = self.values[kept]

    def knots(self) -> list[list[float]]:
        """Return the column's `knots`, or none if float32 is precise enough for it."""
        if len(self.values) < 2 or not self._loses_values():
            return []
        values = self.values
        knots = [[float(value.real), float(value.imag)] for value in values]
        middle = [knots[len(knots) // 2]]
        # A shift also keeps the distances, so it is preferred.
        return knots if _merged(values, rescale(values, middle)).any() else middle

    def _loses_values(self) -> bool:
        numbers = self.values.real
        merged = _merged(self.values, numbers)
        if merged.mean() > MERGED_SHARE:
            return True
        if (numbers % 1).any():
            return False
        if self._largest_hash is None:
            return bool(merged.any())
        # The neighbours of the sampled values are unknown, so the range decides.
        middle, spread = self.median_and_spread()
        rounded = bool((to_float32(numbers) != numbers).any())
        return rounded and abs(middle) > max(MAX_INT, 4 * spread)

    def median_and_spread(self) -> tuple[float, float]:
        """Return the median, and the width of the middle 80% of the values."""
        low, middle, high = np.quantile(self.values.real, [0.1, 0.5, 0.9], method="nearest")
        return float(middle), float(high - low)


def _merged(values: Exact, features: Exact) -> np.ndarray:
    """Tell which of the ascending values get the same float32 feature as the next."""
    size = np.abs(values.real[1:])
    # 0.1 + 0.2 and 0.3 are meant to be one value.
    rounding = (size < MAX_INT) & (difference(values[1:], values[:-1]) < 1e-12 * size)
    return (np.diff(to_float32(features)) == 0) & ~rounding


def _hashes(values: Exact) -> np.ndarray:
    hashes = pd.util.hash_array(values.real + 0.0)
    # The hash of zero is zero, so a value hashes alike in a real and in a complex array.
    return hashes + 3 * pd.util.hash_array(values.imag + 0.0) if np.iscomplexobj(values) else hashes
