"""How much a score depends on which test rows were drawn. `compare` needs this for its verdicts."""

import numpy as np

from boostbench.reports.analysis.scores import jackknife_error
from boostbench.reports.results import JACKKNIFE_BLOCKS
from boostbench.scoring.metrics import Metric, Predicted, perfect


def replicates(metric: Metric, rows: Predicted) -> list[float]:
    """The score without each block of rows in turn, or nothing if one of those is undefined.

    A row's block depends only on its position, or on its query's, so the replicates of two runs
    form pairs.
    """
    if not len(rows.label):
        return []
    position = np.arange(len(rows.label)) if rows.query is None else rows.query - rows.query[0]
    block = position % JACKKNIFE_BLOCKS
    scores = []
    for number in range(block.max() + 1):
        if (score := metric(*rows.take(block != number))) is None:
            return []
        scores.append(score)
    return scores


def standard_error(metric: Metric, rows: Predicted) -> float | None:
    """None where the rows cannot tell a good model from a bad one, as when all have one label."""
    counted = rows if rows.weight is None else rows.take(rows.weight > 0)
    if not len(counted.label) or counted.label.min() == counted.label.max():
        return None
    mean = np.average(perfect(rows.label, rows.prediction), axis=0, weights=rows.weight)
    score = metric(*rows)
    trivial = metric(*rows._replace(prediction=np.full(rows.prediction.shape, mean)))
    scores = replicates(metric, rows)
    if score is None or trivial is None or not scores:
        return None
    # A few rows that are all predicted well show no spread, but the next row might be missed.
    count = len(counted.label if counted.query is None else np.unique(counted.query))
    return float(f"{max(jackknife_error(scores), abs(score - trivial) / count):.3g}")
