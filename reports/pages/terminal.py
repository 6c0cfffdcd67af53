"""The summary that a run ends with."""

from rich.console import Console

from boostbench.reports.analysis import ratios
from boostbench.reports.analysis.ranking import ComparisonGroup, comparison_groups, grouped, verdict
from boostbench.reports.components import findings, speed_sentences, table_values
from boostbench.reports.render import numbers
from boostbench.reports.render.console import render
from boostbench.reports.render.document import Block, Document, Paragraph, Table, Value
from boostbench.reports.results import Cell, Results


def show(results: Results, console: Console) -> None:
    render(Document("", summary(results)), console)


def summary(results: Results) -> list[Block]:
    every = comparison_groups(results)
    blocks = [block for lineup in every for block in _lineup(lineup, results.reference)]
    # The line-ups have said who is faster.
    told = speed_sentences.sentences(every)
    closing = [sentence for sentence in findings.findings(results) if sentence not in told]
    return [
        *blocks,
        *([Paragraph("")] if len(every) > 1 else []),
        *(Paragraph(sentence) for sentence in closing),
        *(Paragraph(sentence, "muted") for sentence in findings.limits(results)),
    ]


def _lineup(lineup: ComparisonGroup, reference: str) -> list[Block]:
    metric = lineup.workload.metric
    header = [lineup.title, numbers.metric(metric), "time", f"vs {reference}", "model"]
    cells = sorted(lineup.cells, key=lambda cell: _place(lineup, cell))
    rows: list[list[str | Value]] = [
        [
            f"  {cell.engine}",
            table_values.score(cell, metric),
            table_values.time(cell),
            table_values.ratio(lineup.against_reference(cell)),
            table_values.model(lineup, cell),
        ]
        for cell in cells
    ]
    return [
        Table(header, rows),
        *map(Paragraph, speed_sentences.sentences([lineup])),
        *_constant(cells),
        *(remark for cell in cells for remark in _remarks(cell)),
    ]


def _place(lineup: ComparisonGroup, cell: Cell) -> tuple[bool, bool, float]:
    time = ratios.warm(cell).mean if ratios.timed(cell) else float("inf")
    return cell is not lineup.reference, not any(cell is c for c in lineup.ranked), time


def _constant(cells: list[Cell]) -> list[Block]:
    return [
        Paragraph(f"{numbers.listing(cell.engine for cell in alike)}: {warning}", "bad")
        for alike in grouped(cells, table_values.constant_warning)
        if (warning := table_values.constant_warning(alike[0]))
    ]


def _remarks(cell: Cell) -> list[Block]:
    remarks: list[Block] = [Paragraph(f"{cell.engine}: {c}", "muted") for c in cell.caveats]
    if cell.status not in ("ok", "pending"):
        cause = table_values.cause(cell)
        log = f" Log: {cell.log}" if cell.log and cell.status != "unsupported" else ""
        tone = table_values.judgement(cell.status).tone
        remarks.append(Paragraph(f"{cell.engine}, {cell.status}: {cause}{log}", tone))
    elif cell.parity and verdict(cell) == "different":
        why = f": {cell.parity.reason}" if cell.parity.reason else "."
        remarks.append(Paragraph(f"{cell.engine} trained a different model{why}", "bad"))
    return remarks
