"""How much a score depends on which test rows were drawn. `compare` needs this for its verdicts."""

import numpy as np

from boostbench.reports.gate.standard_errors import jackknife_error
from boostbench.reports.results import JACKKNIFE_BLOCKS
from boostbench.scoring.metrics import Array, Metric, perfect


def replicates(
    metric: Metric, label: Array, prediction: Array, weight: Array | None
) -> list[float]:
    """The score without each block of rows in turn, or nothing if one of those is undefined.

    A row's block depends only on its position, so the replicates of two runs form pairs.
    """
    block = np.arange(len(label)) % JACKKNIFE_BLOCKS
    scores = []
    for number in range(min(len(label), JACKKNIFE_BLOCKS)):
        kept = block != number
        score = metric(label[kept], prediction[kept], None if weight is None else weight[kept])
        if score is None:
            return []
        scores.append(score)
    return scores


def standard_error(
    metric: Metric, label: Array, prediction: Array, weight: Array | None
) -> float | None:
    """None where the rows cannot tell a good model from a bad one, as when all have one label."""
    counted = label if weight is None else label[weight > 0]
    if not len(counted) or counted.min() == counted.max():
        return None
    mean = np.average(perfect(label, prediction), axis=0, weights=weight)
    score = metric(label, prediction, weight)
    trivial = metric(label, np.full(prediction.shape, mean), weight)
    scores = replicates(metric, label, prediction, weight)
    if score is None or trivial is None or not scores:
        return None
    # A few rows that are all predicted well show no spread, but the next row might be missed.
    one_row = abs(score - trivial) / len(counted)
    return float(f"{max(jackknife_error(scores), one_row):.3g}")
