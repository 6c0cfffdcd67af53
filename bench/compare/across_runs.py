"""Parity between cells of different runs, from the predictions that they stored."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from boostbench.reports.analysis.matching import CrossRunParity, Match, Run
from boostbench.reports.analysis.ranking import workload_of
from boostbench.reports.results import Cell, Noise
from boostbench.scoring import parity
from boostbench.scoring.model_checks import Evidence
from boostbench.scoring.scorer import values

_UNCHECKED = Evidence(doubt="Without the training rows, the work cannot be checked.")


def cross_run_parity(match: Match) -> CrossRunParity:
    sides = (match.run, match.cell), (match.base_run, match.base)
    workload = workload_of(match.base_run.results, match.base)
    rows, outcomes = [], []
    for run, cell in sides:
        try:
            table = pq.read_table(_folder(run, cell) / str(cell.predictions))
            predictions = [values(table["prediction"])]
        except (OSError, KeyError, pa.ArrowInvalid):
            return CrossRunParity(match, None, f"The predictions of {run.name} cannot be read.")
        rows.append(table.select([n for n in ("row", "label", "model") if n in table.schema.names]))
        trained = cell.rows.train if cell.rows else None
        outcomes.append(
            parity.Outcome(predictions, cell.metrics.get(workload.metric), trained, cell.trees)
        )
    if not rows[0].equals(rows[1]):
        return CrossRunParity(
            match, None, "The two did not predict the same rows with as many models."
        )
    noise = _noise(match)
    refits = [parity.Distance(noise, np.array([noise.distance]))] if noise else []
    found = parity.Rule(workload).judge(outcomes[0], outcomes[1], lambda _: _UNCHECKED, refits)
    # A run measures noise only as far as it needs to, which may be too little to condemn by.
    settled = outcomes[0].rows != outcomes[1].rows or (noise and noise.refits >= parity.REFITS)
    if found.verdict == "different" and not settled:
        return CrossRunParity(
            match, found, "Neither run measured enough training noise to say more."
        )
    return CrossRunParity(match, found)


def _folder(run: Run, cell: Cell) -> Path:
    if run.results.folder is None or cell.predictions is None:
        raise FileNotFoundError
    return run.results.folder


def _noise(match: Match) -> Noise | None:
    """The best measure of training noise that either run took for this workload and library."""
    measured = [
        peer.parity.noise
        for run, cell in ((match.run, match.cell), (match.base_run, match.base))
        for peer in run.results.cells
        if peer.key[:3] == cell.key[:3] and peer.parity and peer.parity.noise
    ]
    return max(measured, key=lambda noise: noise.refits, default=None)
