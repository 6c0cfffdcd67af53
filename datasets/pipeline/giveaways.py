"""Finds the features that alone predict the target."""

import numpy as np
from numpy.typing import NDArray

from boostbench.datasets.encoding import Floats

# The error of such a feature, as a share of that of guessing. A copy of a binary target with 1% of
# its values changed has 0.04, and the best measurement in `breast-cancer` about 0.25.
GIVEAWAY_ERROR = 0.05
# Unless guessing gets this many test rows wrong, a feature could get them right by chance.
FEWEST_ERRORS = 8
# The nearest rows are passed over, since they may be other rows of the same customer.
NEIGHBOUR = 5


class GiveawayTest:
    """Predicts each test row from the training rows on either side of it, in one feature's order.

    The training rows must be in random order, so that those with equal values are too.
    """

    def __init__(self, train: Floats, test: Floats, *, classes: bool) -> None:
        # By rank, so that a few huge amounts decide nothing.
        labels = np.sort(np.append(train, test))
        self._train, self._test = (
            np.searchsorted(labels, part) + np.searchsorted(labels, part, side="right")
            for part in (train, test)
        )
        self._classes = classes
        self._step = int(np.clip(len(train) // 100, 1, NEIGHBOUR))
        self._among_equals = np.random.default_rng(0).random(len(test))
        self._guessing = self._errors(np.zeros(len(train), "f"), np.zeros(len(test), "f"))

    def error_share(self, train: NDArray[np.float32], test: NDArray[np.float32]) -> float:
        """Return a feature's error as a share of that of guessing, or 1 with too few rows."""
        if np.count_nonzero(self._guessing) < FEWEST_ERRORS:
            return 1
        return float(self._errors(train, test).sum() / self._guessing.sum())

    def _errors(self, train: NDArray[np.float32], test: NDArray[np.float32]) -> NDArray[np.int64]:
        order = np.argsort(train, kind="stable")
        values, labels = train[order], self._train[order]
        first, stop = np.searchsorted(values, test), np.searchsorted(values, test, side="right")
        places = first + (self._among_equals * (stop - first + 1)).astype(np.intp)
        below = labels.take(places - self._step, mode="clip") - self._test
        above = labels.take(places + self._step - 1, mode="clip") - self._test
        nearest = np.minimum(np.abs(below), np.abs(above))
        # An amount is right if it lies between the two.
        return np.sign(nearest) if self._classes else nearest * (below * above > 0)
