"""Parity between cells of different runs, from the predictions that they stored."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from boostbench import parity
from boostbench.reports.lineup import described
from boostbench.reports.matching import Likeness, Match, Run
from boostbench.reports.results import Cell, Noise


def likeness(match: Match) -> Likeness:
    sides = (match.run, match.cell), (match.base_run, match.base)
    metric = described(match.base_run.results, match.base).metric
    rows, outcomes = [], []
    for run, cell in sides:
        try:
            folder = _folder(run, cell)
            rows.append(pq.read_table(folder / str(cell.predictions)).drop_columns("prediction"))
            outcomes.append(parity.Outcome.stored(cell, folder, metric))
        except (OSError, KeyError, pa.ArrowInvalid):
            return Likeness(match, None, f"The predictions of {run.name} cannot be read.")
    if not rows[0].equals(rows[1]):
        return Likeness(match, None, "The two did not predict the same rows with as many models.")
    noise = _noise(match)
    found = parity.judge(outcomes[0], outcomes[1], [noise] if noise else [])
    # A run measures noise only as far as it needs to, which may be too little to condemn by.
    settled = outcomes[0].rows != outcomes[1].rows or (noise and noise.refits >= parity.REFITS)
    if found.verdict == "different" and not settled:
        return Likeness(match, found, "Neither run measured enough training noise to say more.")
    return Likeness(match, found)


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
