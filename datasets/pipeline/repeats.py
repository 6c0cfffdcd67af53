"""Finds test rows that repeat training rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boostbench.datasets.encoding import Floats

Hashes = NDArray[np.uint64]
# Repeats count from this many distinct test rows, and this share of them.
FEWEST, SMALLEST_SHARE = 5, 0.01


def hash_rows(columns: Iterable[NDArray[Any]], rows: int) -> Hashes:
    """Hash the rows of 32-bit columns. The high bits are the well-mixed ones."""
    hashes = np.ones(rows, np.uint64)
    for column in columns:
        hashes += column.view(np.uint32)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
    return hashes


def repeated_share(
    train: tuple[Hashes, Floats],
    test: tuple[Hashes, Floats],
    columns: Iterable[NDArray[Any]],
    rows: int,
) -> float:
    """Return the share of test rows that are copies, or 0 if chance explains the equal rows.

    `train` and `test` are the hashes of the features, and the labels. `columns` is a sample of the
    features and the label, and `rows` is the number of all training rows.
    """
    # Each distinct row counts once, since many tables have one common row, such as all zeros.
    distinct, firsts, counts = np.unique(test[0], return_index=True, return_counts=True)
    _, in_train, in_test = np.intersect1d(train[0], distinct, return_indices=True)
    same = train[1][in_train] == test[1][firsts[in_test]]
    if same.sum() < max(FEWEST, SMALLEST_SHARE * len(distinct)):
        return 0
    # Rows that only happen to be equal have labels that often differ.
    if 1 - same.mean() > (1 - _chance_of_equal(train[1])) / 4:
        return 0
    # A few columns of a few values each cannot help repeating.
    if same.sum() / len(distinct) < 10 * rows * np.prod([_chance_of_equal(c) for c in columns]):
        return 0
    return float(counts[in_test][same].sum() / counts.sum())


def _chance_of_equal(values: NDArray[Any]) -> float:
    counts = np.unique(values, return_counts=True)[1]
    return float((counts * (counts - 1)).sum() / max(len(values) * (len(values) - 1), 1))
