"""The report of a run, on disk."""

from pathlib import Path

from boostbench.redact import Mask
from boostbench.reports import pages, spreadsheet
from boostbench.reports.document import Document
from boostbench.reports.results import Results
from boostbench.reports.sections import (
    failures,
    growth,
    models,
    overview,
    parity,
    quality,
    repeat,
    resources,
    time,
)
from boostbench.reports.sections.sheet import Sheet

SECTIONS = overview, failures, time, quality, parity, resources, growth, models, repeat


def write(results: Results, folder: Path) -> None:
    """Write report.html, report.md with its pictures, and results.csv."""
    pages.save(document(results), folder, "report")
    pages.store({"results.csv": spreadsheet.as_csv(spreadsheet.records(results))}, folder)


def document(results: Results) -> Document:
    # A stored record may come from a release that hid less.
    mask = Mask(results.suite)
    hidden = {"suite": mask.table(results.suite), "command": mask(results.command)}
    sheet = Sheet(results.model_copy(update=hidden))
    blocks = [block for part in SECTIONS for block in part.section(sheet)]
    return Document(f"Benchmark of {results.name}" if results.name else "Benchmark", blocks)
