"""Finds the features that alone predict the target."""

import numpy as np
from numpy.typing import NDArray

from boostbench.datasets.encoding import Floats

# The error of such a feature, as a share of that of guessing. A copy of a binary target with 1% of
# its values changed has 0.04, and the best measurement in `breast-cancer` about 0.25.
GIVEAWAY_ERROR = 0.05
# Unless guessing gets this many rows wrong, a feature could get them right by chance.
FEWEST_ERRORS = 10
# The nearest rows are passed over, since they may be other rows of the same customer.
NEIGHBOUR = 5


class GiveawayTest:
    """Predicts each row from the training rows on either side of it, in a feature's order."""

    def __init__(self, label: Floats, is_test: NDArray[np.bool_], *, classes: bool) -> None:
        # Equal values are put in random order, since the table may be sorted by its target.
        self._tie_breaks = np.random.default_rng(0).permutation(len(label))
        shuffled = np.argsort(self._tie_breaks)
        # By rank, so that a few huge amounts decide nothing.
        ordered = np.sort(label)
        ranks = np.searchsorted(ordered, label) + np.searchsorted(ordered, label, side="right")
        self._ranks, self._is_test, self._classes = ranks[shuffled], is_test[shuffled], classes
        self._step = int(np.clip(np.count_nonzero(~is_test) // 100, 1, NEIGHBOUR))
        guessing, tests = self._errors(np.zeros(len(label), np.float32))
        self._guessing = guessing.sum(), guessing @ tests
        self._enough_rows = np.count_nonzero(guessing) >= FEWEST_ERRORS and all(self._guessing)

    def error_share(self, feature: NDArray[np.float32]) -> float:
        """Return a feature's error as a share of that of guessing, or 1 with too few rows."""
        if not self._enough_rows:
            return 1
        errors, tests = self._errors(feature)
        # The test rows also count alone: a date predicts the training rows, but not later ones.
        return float(max(errors.sum() / self._guessing[0], errors @ tests / self._guessing[1]))

    def _errors(self, feature: NDArray[np.float32]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """Return the rows' errors in the feature's order, and which of those are test rows."""
        # Integers in the order of the floats, then of the tie-breaks: far faster than an argsort.
        bits = feature.view(np.int32)
        keys = (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64) << 32 | self._tie_breaks
        order = np.sort(keys) & 0xFFFFFFFF
        ranks, is_test = self._ranks[order], self._is_test[order]
        is_train = ~is_test
        train, following = ranks.compress(is_train), is_train.cumsum()
        below = train.take(following - is_train - self._step, mode="clip") - ranks
        above = train.take(following + (self._step - 1), mode="clip") - ranks
        if self._classes:
            return np.abs(np.sign(below * above)), is_test
        # An amount is right if it lies between the two.
        return np.minimum(np.abs(below), np.abs(above)) * (below * above > 0), is_test
