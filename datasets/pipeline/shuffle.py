"""Random draws of exact size that need no memory, and so can be made a block at a time."""

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
ROUNDS = 6


def permute(indices: Ints, sizes: Ints, seed: int) -> Ints:
    """Return where each index falls in a seeded permutation of range(size).

    A Feistel network permutes a power of four, and is repeated until it lands within the size.
    It is integer arithmetic alone, so no release of NumPy changes a split.
    """
    places, bounds = indices.astype(np.uint64), sizes.astype(np.uint64)
    halves = np.maximum((np.frexp(sizes - 1)[1] + 1) // 2, 3).astype(np.uint64)
    keys = _mix(np.add(_mix(np.full(1, seed, np.uint64)), np.arange(ROUNDS, dtype=np.uint64)))
    pending = np.arange(len(indices))
    while len(pending):
        half = halves[pending]
        mask = (np.uint64(1) << half) - np.uint64(1)
        left, right = places[pending] >> half, places[pending] & mask
        for key in keys:
            left, right = right, left ^ (_mix(right + key) & mask)
        places[pending] = (left << half) | right
        pending = pending[places[pending] >= bounds[pending]]
    return places.astype(np.int64)


def index_in_stratum(strata: Ints, seen: Ints) -> Ints:
    """Return how many rows of its stratum come before each row, and add the rows to `seen`."""
    order = np.argsort(strata, kind="stable")
    counts = np.bincount(strata, minlength=len(seen))
    indices = np.empty(len(strata), dtype=np.int64)
    indices[order] = np.arange(len(strata)) - (np.cumsum(counts) - counts - seen)[strata[order]]
    seen += counts
    return indices


def _mix(x: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's finaliser."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))
