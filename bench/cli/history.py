"""`boostbench history`."""

from pathlib import Path
from typing import Annotated

import typer


def history(
    suite: Annotated[
        str | None, typer.Argument(help="A suite's name or file. Without one, all suites.")
    ] = None,
    branch: Annotated[
        str | None, typer.Option(help="By default, the branch with the most runs.")
    ] = None,
    last: Annotated[int | None, typer.Option(min=1, help="Only the latest N runs.")] = None,
    out: Annotated[Path, typer.Option(help="The folder for the pages and plots.")] = Path(
        "boostbench-results/history"
    ),
) -> None:
    """Show each cell over the commits logged to MLflow, and where time or quality changed."""
    from rich.console import Console

    from boostbench.reports import console, history_page, pages
    from boostbench.reports.history import choose, follow
    from boostbench.tracking import readings

    runs, note = choose(readings.stored(), suite, branch)
    runs = runs[-(last or 0) :]
    cells = follow(runs)
    document = history_page.page(runs, cells, note)
    pages.save(document, out, "history")
    pages.store({"history.csv": history_page.as_csv(cells)}, out)
    console.render(document, Console())
    print(f"\nPlots: {out / 'history.html'}")
