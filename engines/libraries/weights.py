"""The scale of the training weights. Gradients, hessians and gains are all proportional to it."""

import numpy as np
from numpy.typing import NDArray

from boostbench.datasets.prepared.reader import PartReader
from boostbench.datasets.prepared.schema import Prepared
from boostbench.engines.libraries.param_schema import Objective, ParamSchema
from boostbench.errors import InputError

# Weights below this are small enough to be what stops a library from splitting.
SMALL = 0.1
_SAMPLE_ROWS = 1_000_000
_GROUP_SAMPLE_ROWS = 1_000


class WeightScale:
    def __init__(self, data: Prepared) -> None:
        rows = data.parts["train"].rows
        spans = [g.spans["train"] for g in data.groups if not g.skipped] or [(0, rows)]
        most = max(_SAMPLE_ROWS // len(spans), _GROUP_SAMPLE_ROWS)
        picks = [_sample(start, stop, most) for start, stop in spans]
        weight, label = (_read(data, name, np.concatenate(picks)) for name in ("weight", "label"))
        each = np.split(weight, np.cumsum([len(pick) for pick in picks])[:-1])
        # All groups get the same parameters, and a high floor does more harm than a low one.
        self.typical = min((_typical(w[w > 0]) for w in each if w.any()), default=1.0)
        self.total = self.typical * rows / len(spans)
        self.variance = float(label.var())


_last: list[tuple[Prepared, WeightScale]] = []


def weight_scale(data: Prepared) -> WeightScale:
    """Cached for the last table, since each of a grid's thousands of points needs it."""
    if not _last or _last[0][0] is not data:
        _last[:] = [(data, WeightScale(data))]
    return _last[0][1]


def check_weights(schema: ParamSchema, data: Prepared, objective: Objective) -> None:
    """Refuse weights at which a library's fixed limits would decide the trees."""
    scale = weight_scale(data)
    in_label_units = objective.link == "identity" and objective.by_sums
    variance = scale.variance if in_label_units else 1.0
    small, large = schema.weight_limits(scale.typical, scale.total, variance)
    if (small := small and scale.typical < SMALL) or large:
        limit = f"{schema.title} {schema.small_weight_limit}"
        cause = f"too small: {limit}" if small else "too large: their sums overflow"
        raise InputError(
            f"weights of about {scale.typical:.2g} are {cause}. "
            f"Multiply the weight column by {1 / scale.typical:.0e}."
        )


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
