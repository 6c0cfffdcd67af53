"""`boostbench doctor`."""

import signal
from typing import Annotated

import typer
from typer import Argument, Option

from boostbench.cli.options import lists, option


def doctor(
    suite: Annotated[str | None, Argument(help="The suite whose engines to check.")] = None,
    engines: Annotated[str | None, option("A,B", "Engines to check, or all.")] = None,
    libraries: Annotated[str | None, option("A,B", "Libraries to check.")] = None,
    timeout: Annotated[float, Option(metavar="SECONDS", min=1, help="For each tiny job.")] = 900,
) -> None:
    """Check Java, jars, versions, staging, MLflow and each engine, and say what to fix."""
    from boostbench.doctor import run_checks
    from boostbench.suite import schema

    given = lists(engines=engines, libraries=libraries)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    faults = 0
    for finding in run_checks(schema.load(suite, **given), timeout):
        label = "ok" if finding.ok else "FAULT"
        print(f"{label:<6}{finding.subject}: {finding.text}", flush=True)
        faults += not finding.ok
    print(f"{faults or 'No'} problem{'' if faults == 1 else 's'} found.")
    raise typer.Exit(int(faults > 0))
