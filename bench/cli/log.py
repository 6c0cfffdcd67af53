"""`boostbench log`."""

import sys
from pathlib import Path
from typing import Annotated

import typer


def log(
    results: Annotated[Path, typer.Argument(help="An output folder, or its results.json.")],
) -> None:
    """Log a run to MLflow. What is there already is not logged twice."""
    from boostbench.reports.results import Results

    record = Results.load(results)

    from boostbench import tracking
    from boostbench.tracking import log, store

    try:
        log.log(record)
    except tracking.TrackingError as error:
        print(error, file=sys.stderr)
        raise typer.Exit(1) from None
    print(f"MLflow run {record.mlflow_run_id} at {store.address()}")
