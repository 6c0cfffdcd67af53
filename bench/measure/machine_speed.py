"""A fixed piece of work whose time says how fast the machine is at this moment.

It builds gradient histograms over gathered rows, as boosting does, so that a busy core, a shared
cache or a lowered clock slows it too. It uses neither library, or their regressions would cancel.
Changing the work makes the probes of stored runs incomparable with new ones.
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
from numpy.typing import NDArray

ROWS, COLUMNS, PASSES = 100_000, 16, 24
# One thread would miss a neighbour on another core, which slows every cell with two workers.
THREADS = min(2, os.cpu_count() or 1)


@cache
def _table() -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
    random = np.random.default_rng(0)
    bins = random.integers(0, 256, (COLUMNS, ROWS), dtype=np.intp)
    rows = np.flatnonzero(random.random(ROWS) < 0.5)
    return bins, rows, random.random(len(rows))


def _histograms(_: int) -> None:
    bins, rows, gradients = _table()
    for _pass in range(PASSES):
        for column in bins:
            np.bincount(column.take(rows), gradients, minlength=256)


def probe() -> float:
    """Do the work, and return the seconds that it took: about 0.05."""
    _table()
    with ThreadPoolExecutor(THREADS) as pool:
        start = time.perf_counter()
        list(pool.map(_histograms, range(THREADS)))
        return time.perf_counter() - start
