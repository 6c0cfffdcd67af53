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
    places = indices.astype(np.int64)
    halves = np.maximum((np.frexp(sizes - 1)[1] + 1) // 2, 3).astype(np.int64)
    keys = _mix(np.add(_mix(np.full(1, seed, np.uint64)), np.arange(ROUNDS, dtype=np.uint64)))
    # Half of a place has few values, so each round's hashes are computed once and looked up.
    inputs = np.arange(1 << int(halves.max(initial=0)), dtype=np.uint64)
    rounds = [_mix(inputs + key).view(np.int64) for key in keys]
    pending = np.arange(len(indices))
    while len(pending):
        half, place = halves[pending], places[pending]
        mask = (1 << half) - 1
        left, right = place >> half, place & mask
        for hashes in rounds:
            left, right = right, left ^ (hashes.take(right) & mask)
        places[pending] = place = (left << half) | right
        pending = pending.compress(place >= sizes[pending])
    return places


def index_in_stratum(strata: Ints, seen: Ints) -> Ints:
    """Return how many rows of its stratum come before each row, and add the rows to `seen`."""
    # NumPy sorts small integers by radix.
    order = np.argsort(strata.astype(np.min_scalar_type(len(seen))), kind="stable")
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
