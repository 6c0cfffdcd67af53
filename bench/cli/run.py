"""`boostbench run`."""

import signal
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option


def _text(metavar: str, help: str) -> typer.models.OptionInfo:
    return Option(metavar=metavar, help=help)


def run(
    suite: Annotated[
        str | None, Argument(help="A built-in suite or a TOML file. The default is flights.")
    ] = None,
    data: Annotated[str | None, _text("FILE", "Your table, in place of a suite.")] = None,
    target: Annotated[str | None, _text("COLUMN", "The column of --data to predict.")] = None,
    task: Annotated[str | None, _text("TASK", "binary, multiclass or regression.")] = None,
    positive: Annotated[str | None, _text("LABEL", "The positive class of two.")] = None,
    drop: Annotated[str | None, _text("A,B", "Columns of --data to leave out.")] = None,
    engines: Annotated[str | None, _text("A,B", "Engines to run, or all.")] = None,
    libraries: Annotated[str | None, _text("A,B", "xgboost, lightgbm or both.")] = None,
    workers: Annotated[str | None, _text("1,2", "Worker counts.")] = None,
    rows: Annotated[str | None, _text("100k,1M", "Sizes to run each workload at.")] = None,
    repeats: Annotated[int | None, _text("N", "Warm samples of each cell.")] = None,
    timeout: Annotated[float | None, _text("SECONDS", "For a start-up, or one sample.")] = None,
    out: Annotated[Path | None, _text("DIR", "The output folder.")] = None,
    cold: Annotated[bool, Option("--cold", help="Give every sample a fresh process.")] = False,
    resume: Annotated[bool, Option("--resume", help="Finish an interrupted run.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the cells; start none.")] = False,
) -> None:
    """Train on each engine, and record quality, time and parity."""
    from boostbench import api, harness

    lists = {"drop": drop, "engines": engines, "libraries": libraries, "workers": workers}
    resolved = api.resolve(
        suite,
        data=data,
        target=target,
        task=task,
        positive=positive,
        repeats=repeats,
        timeout=timeout,
        cold=cold or None,
        **{
            key: [word.strip() for word in text.split(",")]
            for key, text in (lists | {"rows": rows}).items()
            if text is not None
        },
    )
    if dry_run:
        return harness.rehearse(resolved)
    # CI cancels a job with this signal.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        results = harness.execute(resolved, out, resume=resume, inferred=data is not None)
    except KeyboardInterrupt:
        raise typer.Exit(130) from None
    raise typer.Exit(harness.exit_code(results))
