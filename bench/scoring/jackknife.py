"""How much a score depends on which test rows were drawn. `compare` needs this for its verdicts."""

import numpy as np

from boostbench.reports.analysis.scores import jackknife_error
from boostbench.reports.results import JACKKNIFE_BLOCKS
from boostbench.scoring.metrics import Array, Metric, Predicted, perfect


def draws(rows: Predicted, entity: Array | None = None) -> Array:
    """Number what was drawn independently, from 0 and in order: entities, queries or rows."""
    if (codes := rows.query if entity is None else entity) is None:
        return np.arange(len(rows.label))
    _, firsts, which = np.unique(codes, return_index=True, return_inverse=True)
    # In order of appearance, so that each fold is spread evenly over the blocks.
    return firsts.argsort().argsort()[which]


def replicates(metric: Metric, rows: Predicted, entity: Array | None = None) -> list[float]:
    """The score without each block of rows in turn, or nothing if one of those is undefined.

    A block has whole entities and queries. It does not depend on the predictions, so the replicates
    of two runs form pairs.
    """
    if not len(rows.label):
        return []
    block = draws(rows, entity) % JACKKNIFE_BLOCKS
    scores = []
    for number in range(block.max() + 1):
        if (score := metric(*rows.take(block != number))) is None:
            return []
        scores.append(score)
    return scores


def standard_error(metric: Metric, rows: Predicted, entity: Array | None = None) -> float | None:
    """None where the rows cannot tell a good model from a bad one, as when all have one label.

    Also where a few entities or queries fill fewer blocks than their rows would, since the degrees
    of freedom of a stored error are taken from the number of rows.
    """
    counted = rows if rows.weight is None else rows.take(rows.weight > 0)
    if not len(counted.label) or counted.label.min() == counted.label.max():
        return None
    mean = np.average(perfect(rows.label, rows.prediction), axis=0, weights=rows.weight)
    score = metric(*rows)
    trivial = metric(*rows._replace(prediction=np.full(rows.prediction.shape, mean)))
    scores = replicates(metric, rows, entity)
    if score is None or trivial is None or len(scores) < min(len(rows.label), JACKKNIFE_BLOCKS):
        return None
    # A few rows that are all predicted well show no spread, but the next row might be missed.
    drawn = draws(rows, entity)
    count = len(np.unique(drawn if rows.weight is None else drawn[rows.weight > 0]))
    return float(f"{max(jackknife_error(scores), abs(score - trivial) / count):.3g}")
