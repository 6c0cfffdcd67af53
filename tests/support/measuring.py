"""Runs cells for real, but leaves out the warm samples, the reports and MLflow."""

from contextlib import closing
from pathlib import Path

import pandas as pd

from boostbench import api
from boostbench.measure.cell_runner import CellRunner
from boostbench.suite import plan, workload


def first_samples(suite=None, **options):
    """Return the cells by library, engine and workers, each compared with its reference."""
    suite = api.resolve(suite, **options)
    [name] = suite.workloads
    work, runners = workload.prepare_workload(suite, name, None), {}
    for cell in plan.cells(suite):
        with closing(CellRunner(cell, work, suite, Path.cwd())) as runner:
            runners[cell.library, cell.engine, cell.workers] = runner
            runner.cold()
            runner.check_parity(runners[cell.library, "local", cell.workers])
            runner.finish()
    return {key: runner.cell for key, runner in runners.items()}


def predictions(cell):
    return pd.read_parquet(cell.predictions).set_index("row")
