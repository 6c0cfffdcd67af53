"""`boostbench report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from boostbench.errors import InputError

if TYPE_CHECKING:
    from boostbench.reports.analysis.matching import Run

DEFAULT_OUT = Path("boostbench-report")


def report(
    results: Annotated[
        list[str], typer.Argument(help="Output folders, results.json files or MLflow run ids.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(help=f"Where to write. Default: a single run's folder, or {DEFAULT_OUT}."),
    ] = None,
) -> None:
    """Rebuild the report of a run, or set several runs side by side."""
    from boostbench.reports.analysis.matching import Run
    from boostbench.reports.render.document import printable
    from boostbench.tracking.locate import locate

    runs = [Run(f"run {n}", name, locate(name)) for n, name in enumerate(results, 1)]
    own = runs[0].results.folder if len(runs) == 1 else None
    folder = out or own or DEFAULT_OUT
    if (folder / "results.json").exists() and not (own and folder.samefile(own)):
        raise InputError(f"{folder} holds another run and its report. Choose another --out.")
    (_single if len(runs) == 1 else _several)(runs, folder)
    print(f"\nReport: {printable(str(folder / 'report.html'))}")


def _single(runs: "list[Run]", folder: Path) -> None:
    from rich.console import Console

    from boostbench.reports.pages import run as write
    from boostbench.reports.pages import terminal

    write.write(runs[0].results, folder)
    terminal.show(runs[0].results, Console())


def _several(runs: "list[Run]", folder: Path) -> None:
    from rich.console import Console

    from boostbench.compare.across_runs import cross_run_parity
    from boostbench.reports.analysis import matching
    from boostbench.reports.pages import several_runs
    from boostbench.reports.render import console
    from boostbench.reports.render.document import Bullets, Document

    likenesses = [cross_run_parity(match) for match in matching.matches(runs)]
    several_runs.write(runs, likenesses, folder)
    names = Bullets([f"{run.name}: {run.source}" for run in runs])
    console.render(Document("", [names, several_runs.answer(runs, likenesses)]), Console())
