"""The report of a run, on disk."""

from pathlib import Path

from boostbench.reports import pages, spreadsheet, terminal
from boostbench.reports.document import Document
from boostbench.reports.results import Results


def write(results: Results, folder: Path) -> None:
    """Write report.html, report.md with its pictures, and results.csv."""
    pages.save(Document(results.name, terminal.summary(results)), folder, "report")
    pages.store({"results.csv": spreadsheet.as_csv(spreadsheet.records(results))}, folder)
