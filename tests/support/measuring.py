"""Runs cells for real, but leaves out the warm samples, the reports and MLflow."""

from pathlib import Path

import pandas as pd

from boostbench import api
from boostbench.measure.cell_runner import CellRunner
from boostbench.suite import plan, workload


def first_samples(suite=None, **options):
    """Return the cells by library, engine and workers, each judged against its reference."""
    suite = api.resolve(suite, **options)
    [name] = suite.workloads
    ready, trials = workload.prepare_workload(suite, name, None), {}
    for cell in plan.cells(suite):
        trial = trials[cell.key[2:]] = CellRunner(cell, ready, suite, Path.cwd())
        reference = trials[cell.library, "local", cell.workers]
        try:
            with trial.guarded():
                trial.take_cold()
                trial.judge(reference)
                cell.status = "ok"
        finally:
            trial.close()
            reference.close()
    return {key: trial.cell for key, trial in trials.items()}


def predictions(cell):
    return pd.read_parquet(cell.predictions).set_index("row")
