"""The summary that a run ends with."""

from rich.console import Console

from boostbench.reports.console import render
from boostbench.reports.document import Block, Document, Table
from boostbench.reports.results import Results


def show(results: Results, console: Console) -> None:
    render(Document("", summary(results)), console)


def summary(results: Results) -> list[Block]:
    rows = [
        [c.name, c.status, " ".join(f"{s.total:.2f}" for s in c.samples), c.reason or ""]
        for c in results.cells
    ]
    return [Table(["cell", "status", "seconds", "cause"], rows)]
