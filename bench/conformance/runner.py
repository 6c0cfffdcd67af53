"""Runs small workloads on one engine and on `local`, each in a process that is started once."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pytest

from boostbench.datasets.prepare import cache_table
from boostbench.measure.cell_runner import CellRunner
from boostbench.process.timer import SampleTimer
from boostbench.reports.results import Cell
from boostbench.suite import plan, schema
from boostbench.suite import workload as work


@dataclass(frozen=True)
class Checked:
    cell: Cell
    reference: Cell
    work: work.PreparedWorkload
    folder: Path

    @property
    def predictions(self) -> pd.DataFrame:
        """Indexed by the row of the source."""
        return pd.read_parquet(self.folder / str(self.cell.predictions)).set_index("row")

    def metric(self, name: str) -> float:
        value = self.cell.metrics[name]
        assert value is not None
        return value


class Bench:
    def __init__(
        self, settings: dict[str, Any], library: str, workers: int, home: Path, folder: Path
    ) -> None:
        self._home, self._folder = home, folder
        self._suite = {
            "engines": ["tested"],
            "engine": {"tested": settings},
            "libraries": [library],
            "workers": [workers],
            "timeout": 600,
        }
        self._samplers: dict[str, SampleTimer] = {}

    def run(self, name: str, table: pd.DataFrame, **workload: Any) -> Checked:
        """Return the tested engine's cell, once it is known to have run and been judged."""
        workloads = {"workloads": {name: {"data": cache_table(table), **workload}}}
        built = schema.build(self._suite | workloads, name=name, source=name, folder=self._home)
        ready = work.prepare_workload(built, name, None)
        reference, tested = (CellRunner(c, ready, built, self._folder) for c in plan.cells(built))
        for trial in (reference, tested):
            trial.sampler = self._samplers.setdefault(trial.cell.engine, trial.sampler)
            with trial.guarded():
                if not trial.alive:
                    trial.start()
                trial.take_first()
                trial.judge(reference)
            if trial.cell.status in ("unsupported", "unavailable"):
                pytest.skip(str(trial.cell.reason))
            assert trial.cell.reason is None, f"{trial.cell.reason} Logs are in {self._folder}."
        return Checked(tested.cell, reference.cell, ready, self._folder)

    def close(self) -> None:
        for sampler in self._samplers.values():
            sampler.close()
