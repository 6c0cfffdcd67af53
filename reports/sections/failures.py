"""The cells that have no result, each with its cause and the end of its log."""

import os
from pathlib import Path

from boostbench.reports.analysis.ranking import cell_title
from boostbench.reports.components import table_values
from boostbench.reports.components.run_cells import RunCells
from boostbench.reports.render.document import Block, Code, Details, Heading, Row
from boostbench.reports.results import Cell

LOG_LINES = 40
LOG_BYTES = 6_000


def section(run: RunCells) -> list[Block]:
    cells = [cell for cell in run.cells if cell.status != "ok"]
    if not cells:
        return []
    logs = [(cell, _end_of_log(cell, run.results.folder)) for cell in cells]
    return [
        Heading("Failed and skipped cells"),
        *run.table(cells, _columns),
        *(Details(f"End of the log of {cell_title(c)}", [Code(end)]) for c, end in logs if end),
    ]


def _columns(cell: Cell) -> Row:
    status = table_values.judgement(cell.status)
    return {"status": status, "cause": table_values.cause(cell), "log": cell.log or ""}


def _end_of_log(cell: Cell, folder: Path | None) -> str:
    if folder is None or cell.log is None:
        return ""
    # A record may come from someone else, and must not pull other files into a page.
    path = (folder / cell.log).resolve()
    if not (path.is_relative_to(folder.resolve()) and path.is_file()):
        return ""
    with path.open("rb") as log:
        log.seek(max(0, log.seek(0, os.SEEK_END) - LOG_BYTES))
        lines = log.read().decode(errors="replace").strip().splitlines()
    return "\n".join(lines[-LOG_LINES:])
