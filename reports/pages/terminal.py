"""The summary that a run ends with."""

from rich.console import Console

from boostbench.reports.analysis import ratios
from boostbench.reports.analysis.ranking import ComparisonGroup, comparison_groups
from boostbench.reports.components import conclusions, speed_sentences, table_values
from boostbench.reports.render import numbers
from boostbench.reports.render.console import render
from boostbench.reports.render.document import Block, Document, Paragraph, Table, Value, muted
from boostbench.reports.results import Cell, Results


def show(results: Results, console: Console) -> None:
    render(Document("", summary(results)), console)


def workload_answer(results: Results, workload_key: tuple[str, int | None]) -> list[Block]:
    """The short answer for one finished workload, while others are still pending."""
    cells = [cell for cell in results.cells if cell.workload_key == workload_key]
    return [*map(Paragraph, conclusions.summary(results.model_copy(update={"cells": cells})))]


def summary(results: Results) -> list[Block]:
    groups = comparison_groups(results)
    blocks = [block for group in groups for block in _group(group, results.reference)]
    # Each table is already followed by who is faster.
    shown = speed_sentences.sentences(groups)
    return [
        *blocks,
        *([Paragraph("")] if len(groups) > 1 else []),
        *(
            Paragraph(sentence)
            for sentence in conclusions.summary(results)
            if sentence not in shown
        ),
        *map(muted, conclusions.limitations(results)),
    ]


def _group(group: ComparisonGroup, reference: str) -> list[Block]:
    metric = group.workload.metric
    header = [group.title, numbers.metric(metric), "time", f"vs {reference}", "model"]
    timed = sorted(filter(ratios.timed, group.cells), key=ratios.seconds)
    order = [group.reference, *group.ranked, *timed, *group.cells]
    cells = list({cell.key: cell for cell in filter(None, order)}.values())
    rows: list[list[str | Value]] = [
        [
            f"  {cell.engine}",
            table_values.score(cell, metric),
            table_values.time(cell),
            table_values.ratio(group.against_reference(cell)),
            table_values.model(group, cell),
        ]
        for cell in cells
    ]
    return [
        Table(header, rows),
        *map(Paragraph, speed_sentences.sentences([group])),
        *table_values.warnings(cells, lambda cell: cell.engine),
        *(remark for cell in cells for remark in _remarks(cell)),
    ]


def _remarks(cell: Cell) -> list[Block]:
    remarks: list[Block] = [muted(f"{cell.engine}: {c}") for c in cell.caveats]
    if cell.status not in ("ok", "pending"):
        cause = table_values.cause(cell)
        log = f" Log: {cell.log}" if cell.log and cell.status != "unsupported" else ""
        tone = table_values.judgement(cell.status).tone
        remarks.append(Paragraph(f"{cell.engine}, {cell.status}: {cause}{log}", tone))
    elif cell.parity and cell.verdict == "different":
        why = f": {cell.parity.reason}" if cell.parity.reason else "."
        remarks.append(Paragraph(f"{cell.engine} trained a different model{why}", "bad"))
    return remarks
