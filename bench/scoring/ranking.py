"""NDCG and MAP of each query, and the hessians from which LambdaMART starts.

Rows with equal predictions count as the mean over their orders, so a file that is sorted by grade
gives no advantage. A query without a relevant row scores 1, as in both libraries.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# LambdaMART pairs each row with those in this many top places. XGBoost's default is 32.
PAIRED_PLACES = 30


class Ranked:
    """The rows of each query, from the highest prediction. `query` has to ascend."""

    def __init__(self, label: Array, prediction: Array, query: Array) -> None:
        order = np.lexsort((-prediction, query))
        new_query = np.diff(query, prepend=query[0] - 1) != 0
        new_tie = new_query | (np.diff(prediction[order], prepend=0) != 0)
        self.starts = np.flatnonzero(new_query)
        """The first row of each query."""
        self._label, self._query = label[order].astype(np.float64), new_query.cumsum() - 1
        self._tie_starts, self._tie = np.flatnonzero(new_tie), new_tie.cumsum() - 1
        self._place = np.arange(len(label)) - self.starts[self._query]

    def ndcg(self, depth: int) -> Array:
        gain = 2**self._label - 1
        discount = (self._place < depth) / np.log2(self._place + 2)
        tied = self._over_tie(gain) / self._over_tie(None)
        return _share(self._by_query(tied * discount), self._ideal(gain, discount))

    def average_precision(self, depth: int) -> Array:
        """Any grade above 0 is relevant."""
        relevant = (self._label > 0).astype(np.float64)
        size, hits = self._over_tie(None), self._over_tie(relevant)
        first, before = self._tie_starts[self._tie], relevant.cumsum() - relevant
        above_tie = before[first] - before[self.starts[self._query]]
        # Given that a row is relevant, the expected number of relevant rows above it in its tie.
        within_tie = (np.arange(len(first)) - first) * (hits - 1) / np.maximum(size - 1, 1)
        precision = (above_tie + within_tie + 1) / (self._place + 1)
        found = self._by_query(precision * hits / size * (self._place < depth))
        return _share(found, np.minimum(self._by_query(relevant), depth))

    def hessians(self) -> Array:
        """LambdaMART's for each row where all predictions are equal, up to a constant factor."""
        gain, discount = 2**self._label - 1, 1 / np.log2(self._place + 2)
        hessians, firsts = np.zeros(len(gain)), self.starts[self._query]
        for place in range(PAIRED_PLACES):
            lower = np.flatnonzero(self._place > place)
            upper = firsts[lower] + place
            swap = np.abs(gain[upper] - gain[lower]) * (discount[upper] - discount[lower])
            hessians += np.bincount(np.r_[upper, lower], np.tile(swap, 2), len(gain))
        total = self._by_query(hessians) / 2
        change = _share(total, self._ideal(gain, discount * (self._place < PAIRED_PLACES)))
        # Both libraries damp a query's gradients to the logarithm of their sum.
        return hessians * _share(np.log2(1 + change), total)[self._query]

    def _ideal(self, gain: Array, discount: Array) -> Array:
        return self._by_query(gain[np.lexsort((-gain, self._query))] * discount)

    def _over_tie(self, values: Array | None) -> Array:
        """For each row, the sum over the rows that it is tied with. Without values, their count."""
        return np.bincount(self._tie, values)[self._tie]

    def _by_query(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts)


def _share(found: Array, best: Array) -> Array:
    return np.divide(found, best, out=np.ones(len(best)), where=best > 0)


def numbered(queries: list[Array]) -> Array:
    """Join several models' query codes, which may recur, as one column that counts from 0."""
    starts = [np.diff(codes, prepend=-1) != 0 for codes in queries]
    return np.concatenate(starts).cumsum() - 1
