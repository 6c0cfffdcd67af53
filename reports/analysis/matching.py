"""Which cell of an earlier run each cell of a later one is compared with."""

from collections.abc import Sequence
from dataclasses import dataclass

from boostbench.reports.results import Cell, Parity, Results


@dataclass(frozen=True, eq=False)
class Run:
    name: str
    """What the page calls it."""
    source: str
    """What the user called it."""
    results: Results


@dataclass(frozen=True)
class Match:
    """Two finished cells of one library on the same data."""

    run: Run
    cell: Cell
    base_run: Run
    base: Cell


@dataclass(frozen=True)
class CrossRunParity:
    """How alike the two models of a match are."""

    match: Match
    parity: Parity | None
    """None where the predictions could not be compared."""
    doubt: str | None = None
    """Why there is no verdict, or none beyond "not identical"."""

    @property
    def verdict(self) -> str:
        if self.parity is None:
            return "not checked"
        return "not identical" if self.doubt else self.parity.verdict


def matches(runs: Sequence[Run]) -> list[Match]:
    found = []
    for position, run in enumerate(runs):
        for cell in run.results.cells:
            earlier = (_match(run, cell, base_run) for base_run in runs[:position])
            if cell.status == "ok" and (match := next(filter(None, earlier), None)):
                found.append(match)
    return found


def same_data(run: Run, cell: Cell, base_run: Run, base: Cell) -> bool:
    fingerprint = run.results.workload_of(cell).fingerprint
    return bool(fingerprint) and fingerprint == base_run.results.workload_of(base).fingerprint


def _match(run: Run, cell: Cell, base_run: Run) -> Match | None:
    """Prefer the same engine, and failing that take the earlier run's reference."""
    # Workloads of one suite may share their data and differ in parameters. So another name is
    # taken for the same workload only where it seems to have been renamed.
    ours, theirs = ({c.workload for c in side.results.cells} for side in (run, base_run))
    names = {cell.workload} if cell.workload in theirs else theirs - ours
    candidates = [
        base
        for base in base_run.results.cells
        if base.status == "ok"
        and base.library == cell.library
        and base.workload in names
        and same_data(run, cell, base_run, base)
    ]
    candidates.sort(
        key=lambda base: (
            base.engine != cell.engine,
            base.engine != base_run.results.reference,
            base.workers != cell.workers,
        )
    )
    return Match(run, cell, base_run, candidates[0]) if candidates else None
