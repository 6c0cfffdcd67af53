"""Predictions round by round, from the leaves that rows fall into."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

Array = NDArray[Any]
LINKS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda margin: margin,
    "exp": np.exp,
    "logistic": expit,
    "softmax": lambda margin: softmax(margin, axis=1),
}
# Asking for one round at a time costs a pass over the rows each, and all at once too much memory.
ROUNDS_AT_ONCE = 50


def staged_predict(
    first: Array,
    rounds: int,
    leaves: Callable[[int, int], Array],
    values: list[Array],
    link: str,
) -> Iterator[Array]:
    """Add up trees, from the margins `first` that the first round leaves.

    `leaves(start, stop)` gives each row's leaf in each tree of those rounds, and `values` each
    tree's output by leaf. A round's trees come class by class.
    """
    margin = first.astype(np.float64)
    by_class = margin.reshape(len(margin), -1)
    per_round = len(values) // rounds
    yield LINKS[link](margin.copy())
    for start in range(1, rounds, ROUNDS_AT_ONCE):
        found = leaves(start, min(start + ROUNDS_AT_ONCE, rounds)).reshape(len(margin), -1)
        for tree, leaf in enumerate(found.T.astype(np.intp, order="C"), start * per_round):
            by_class[:, tree % per_round * by_class.shape[1] // per_round] += values[tree][leaf]
            if (tree + 1) % per_round == 0:
                yield LINKS[link](margin.copy())
