"""`boostbench history`."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from boostbench.reports.analysis.history import Run

DEFAULT_OUT = Path("boostbench-results/history")


def history(
    suite: Annotated[
        str | None, typer.Argument(help="A suite's name or file. Without one, all suites.")
    ] = None,
    branch: Annotated[
        str | None, typer.Option(help="By default, the branch with the most runs.")
    ] = None,
    last: Annotated[int | None, typer.Option(min=1, help="Only the latest N runs.")] = None,
    out: Annotated[Path, typer.Option(help="The folder for the pages and plots.")] = DEFAULT_OUT,
) -> None:
    """Show each cell over the commits logged to MLflow, and where time or quality changed."""
    from concurrent.futures import ProcessPoolExecutor

    # Imports take most of the time, so MLflow is imported in a second process, in parallel.
    with ProcessPoolExecutor(1, initializer=gc.disable) as reader:
        stored = reader.submit(_stored)
        import ruptures  # noqa: F401
        from rich.console import Console

        from boostbench.reports.analysis.history import build_series, select_runs
        from boostbench.reports.pages import history as history_page
        from boostbench.reports.render import console, files

        gc.freeze()  # so that the garbage collector does not scan those modules repeatedly
    runs, note = select_runs(stored.result(), suite, branch)
    runs = runs[-(last or 0) :]
    cells = build_series(runs)
    document = history_page.page(runs, cells, note)
    files.save(document, out, "history")
    files.store({"history.csv": history_page.as_csv(cells)}, out)
    console.render(document, Console())
    print(f"\nPlots: {out / 'history.html'}")


def _stored() -> "list[Run]":
    from boostbench.tracking import history_tags

    return history_tags.stored()
