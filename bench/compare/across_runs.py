"""Parity between cells of different runs, from the predictions that they stored."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from boostbench.reports.analysis.matching import CrossRunParity, Match
from boostbench.reports.results import Noise
from boostbench.scoring import parity
from boostbench.scoring.model_checks import Evidence
from boostbench.scoring.scorer import values

_UNCHECKED = Evidence(doubt="Without the training rows, the work cannot be checked.")


def cross_run_parity(match: Match) -> CrossRunParity:
    sides = (match.run, match.cell), (match.base_run, match.base)
    workload = match.base_run.results.workload_of(match.base)
    rows, outcomes = [], []
    for run, cell in sides:
        unreadable = CrossRunParity(match, None, f"The predictions of {run.name} cannot be read.")
        if run.results.folder is None or cell.predictions is None:
            return unreadable
        try:
            table = pq.read_table(run.results.folder / cell.predictions)
            predictions = [values(table["prediction"])]
        except (OSError, KeyError, pa.ArrowInvalid):
            return unreadable
        rows.append(table.select([n for n in ("row", "label", "model") if n in table.schema.names]))
        trained = cell.rows.train if cell.rows else None
        score = cell.metrics.get(workload.metric)
        outcomes.append(parity.Outcome(predictions, score, trained, cell.trees))
    if not rows[0].equals(rows[1]):
        return CrossRunParity(match, None, "The two did not predict the same rows and models.")
    noise = _noise(match)
    refits = [parity.Distance(noise, np.array([noise.distance]))] if noise else []
    found = parity.Rule(workload).judge(outcomes[0], outcomes[1], lambda _: _UNCHECKED, refits)
    # A run measures noise with as few refits as it needs, which may be too few for "different".
    certain = outcomes[0].rows != outcomes[1].rows or (noise and noise.refits >= parity.REFITS)
    if found.verdict == "different" and not certain:
        doubt = "Neither run measured enough training noise to say more."
        return CrossRunParity(match, found, doubt)
    return CrossRunParity(match, found)


def _noise(match: Match) -> Noise | None:
    """The best measure of training noise that either run took for this workload and library."""
    measured = [
        peer.parity.noise
        for run, cell in ((match.run, match.cell), (match.base_run, match.base))
        for peer in run.results.cells
        if peer.peer_key == cell.peer_key and peer.parity and peer.parity.noise
    ]
    return max(measured, key=lambda noise: noise.refits, default=None)
