"""`boostbench log`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from boostbench.errors import InputError


def log(
    results: Annotated[Path, typer.Argument(help="An output folder, or its results.json.")],
) -> None:
    """Log a run to MLflow. What is there already is not logged twice."""
    from boostbench.reports.results import FILE, Results

    record = Results.load(results)
    if results.is_file() and results.name != FILE:
        # Logging saves the MLflow ids to results.json, which may belong to another run.
        raise InputError(f"{results}: to log it, put it in a folder of its own as {FILE}.")

    from boostbench import tracking
    from boostbench.measure import output_dir
    from boostbench.tracking import log, store

    with output_dir.lock_output_dir(record.folder, record.name, resume=True, page=None):
        try:
            log.log(record)
        except tracking.TrackingError as error:
            print(error, file=sys.stderr)
            raise typer.Exit(1) from None
    print(f"MLflow: run {record.mlflow_run_id} in {store.address()}")
