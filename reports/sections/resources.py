"""Memory, CPU and money."""

from collections.abc import Callable
from typing import NamedTuple

from matplotlib.axes import Axes

from boostbench.reports import charts, stats, words
from boostbench.reports.document import Block, Figure, Heading, Paragraph, Value
from boostbench.reports.plots import plot
from boostbench.reports.results import Cell
from boostbench.reports.sections.sheet import Panel, Sheet


class Measure(NamedTuple):
    name: str
    unit: str
    of: Callable[[Cell], float | None]
    written: Callable[[float], str]


MEASURES = [
    Measure(
        "peak memory",
        "GB",
        lambda cell: cell.peak_memory and cell.peak_memory / 1e9,
        lambda size: words.memory(size * 1e9),
    ),
    Measure("CPU time", "CPU seconds of a sample", stats.cpu, words.seconds),
    Measure("cost from cold", "cost, in the currency of the price", stats.cost, words.digits),
]


def section(sheet: Sheet) -> list[Block]:
    cells = sheet.finished
    if all(measure.of(cell) is None for cell in cells for measure in MEASURES):
        return []
    said = [
        "Peak memory is that of all the engine's processes in the cold run, with shared pages "
        "counted once. Busy cores are CPU time over elapsed time."
    ]
    priced = any(cell.price is not None for cell in cells)
    if priced:
        said.append("The cost is that of start-up and one cold run, at the engine's hourly price.")
    if any(cell.remote for cell in cells):
        said.append("An entry is empty where workers on other machines could not be measured.")
    figures = [_bars(sheet, panel, measure) for panel in sheet.drawn for measure in MEASURES]
    return [
        Heading("Memory, CPU and cost" if priced else "Memory and CPU"),
        Paragraph(" ".join(said), "muted"),
        *filter(None, figures),
        *sheet.undrawn(),
        *sheet.table(cells, _columns),
    ]


def _columns(cell: Cell) -> dict[str, str | Value]:
    memory, cpu, cost = ({m.name: words.value(m.of(cell), m.written)} for m in MEASURES)
    used = stats.cpu(cell)
    busy = None if used is None else used / stats.warm(cell).mean
    return {
        **memory,
        **cpu,
        "busy cores": words.value(busy, "{:.1f}".format),
        "cores given": words.value(cell.workers * cell.threads),
        "price an hour": words.value(cell.price),
        **cost,
    }


def _bars(sheet: Sheet, panel: Panel, measure: Measure) -> Figure | None:
    def draw(axes: Axes) -> None:
        looks = [sheet.looks[cell.engine] for cell in cells]
        charts.bars(axes, [amount or 0.0 for amount in amounts], looks, notes)
        charts.rows(axes, names, measure.unit, [(cell.library, cell.workers) for cell in cells])

    cells = panel.finished
    amounts = [measure.of(cell) for cell in cells]
    if sum(amount is not None for amount in amounts) < 2:
        return None
    names = [panel.name(cell) for cell in cells]
    notes = ["not known" if amount is None else measure.written(amount) for amount in amounts]
    alt = "; ".join(f"{name}: {note}" for name, note in zip(names, notes, strict=True))
    return plot(f"{panel.title}: {measure.name}", alt, draw, charts.height(len(cells)))
