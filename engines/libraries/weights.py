"""The scale of the training weights. Gradients, hessians and gains are all proportional to it."""

import numpy as np
from numpy.typing import NDArray

from boostbench.datasets.prepared.reader import PartReader
from boostbench.datasets.prepared.schema import Prepared
from boostbench.errors import InputError

# Weights below this are small enough to be what stops a library from splitting.
SMALL = 0.1
_SAMPLE_ROWS = 1_000_000
_GROUP_SAMPLE_ROWS = 1_000


class Weights:
    def __init__(self, data: Prepared) -> None:
        rows = data.parts["train"].rows
        spans = [g.spans["train"] for g in data.groups if not g.skipped] or [(0, rows)]
        most = max(_SAMPLE_ROWS // len(spans), _GROUP_SAMPLE_ROWS)
        picks = [_sample(start, stop, most) for start, stop in spans]
        weight, label = (_read(data, name, np.concatenate(picks)) for name in ("weight", "label"))
        each = np.split(weight, np.cumsum([len(pick) for pick in picks])[:-1])
        # All groups get the same parameters, and a high floor does more harm than a low one.
        self.typical = min((_typical(w[w > 0]) for w in each if w.any()), default=1.0)
        self._total = self.typical * rows / len(spans)
        self._variance = float(label.var())

    def check(self, library: str, in_label_units: bool) -> None:
        """Refuse weights at which a library's fixed limits would decide the trees."""
        variance = self._variance if in_label_units else 1.0
        if library == "xgboost":
            limit = "XGBoost makes no split that gains less than 1e-6"
            # Either a row's gain or the whole table's has to stand clear of that.
            lost = self.typical * variance < 4e-7 and self._total * variance < 0.01
            small = lost and self.typical < SMALL
            # It squares sums of gradients in single precision.
            large = self._total * variance**0.5 > 1e18 and self.typical > 1
        else:
            limit = "LightGBM adds 1e-15 to each sum of hessians"
            small, large = self.typical < 1e-13, self._total * variance**0.5 > 1e36
        if small or large:
            cause = f"too small: {limit}" if small else "too large: their sums overflow"
            raise InputError(
                f"weights of about {self.typical:.2g} are {cause}. "
                f"Multiply the weight column by {1 / self.typical:.0e}."
            )


_last: list[tuple[Prepared, Weights]] = []


def weights_of(data: Prepared) -> Weights:
    """Remembers the last table, since each of a grid's thousands of points asks."""
    if not _last or _last[0][0] is not data:
        _last[:] = [(data, Weights(data))]
    return _last[0][1]


def _sample(start: int, stop: int, most: int) -> NDArray[np.int64]:
    if stop - start <= most:
        return np.arange(start, stop)
    return start + np.sort(np.random.default_rng(0).integers(stop - start, size=most))


def _read(data: Prepared, name: str, positions: NDArray[np.int64]) -> NDArray[np.float64]:
    found, at = [], 0
    for piece in PartReader(data, "train").pieces(name):
        first, last = np.searchsorted(positions, [at, at + len(piece)])
        found.append(piece[positions[first:last] - at])
        at += len(piece)
    return np.concatenate(found, dtype=np.float64)


def _typical(weights: NDArray[np.float64]) -> float:
    """The mean, with the top 1% capped so that a few huge weights do not set every leaf's floor."""
    capped = np.minimum(weights, np.quantile(weights, 0.99, method="lower"))
    return float(f"{capped.mean():.4g}")
