"""Memory, CPU and money."""

from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

from matplotlib.axes import Axes

from boostbench.reports.analysis import ratios
from boostbench.reports.components import charts
from boostbench.reports.components.run_cells import RunCells, WorkloadCells
from boostbench.reports.render import numbers
from boostbench.reports.render.document import Block, Figure, Heading, Paragraph, Row
from boostbench.reports.render.figure import plot
from boostbench.reports.results import Cell


class Measure(NamedTuple):
    name: str
    unit: str
    of: Callable[[Cell], float | None]
    written: Callable[[float], str]


MEMORY = Measure(
    "peak memory",
    "GB",
    lambda cell: cell.peak_memory and cell.peak_memory / 1e9,
    lambda size: numbers.memory(size * 1e9),
)
CPU = Measure("CPU time", "CPU seconds of a sample", ratios.cpu, numbers.seconds)


def section(run: RunCells) -> list[Block]:
    cells, prices = run.finished, ratios.hourly_prices(run.results.cells)
    cost = Measure(
        "cost from cold",
        "cost, in the currency of the price",
        lambda cell: ratios.cost(cell, prices.get(cell.key)),
        numbers.digits,
    )
    measures = [MEMORY, CPU, cost]
    unpriced = dict.fromkeys(c.engine for c in cells if c.price is not None and c.key not in prices)
    if not unpriced and all(measure.of(cell) is None for cell in cells for measure in measures):
        return []
    sentences = [
        "Peak memory is that of all the engine's processes in the cold run, with shared pages "
        "counted once. Busy cores are CPU time over elapsed time."
    ]
    if prices:
        sentences.append(
            "The cost is that of start-up and one cold run, at the engine's hourly price."
        )
    if any(cell.worker_price is not None for cell in cells):
        sentences.append("With `worker_price`, that is one worker's price times the workers.")
    if unpriced:
        sentences.append(
            f"No cost is given for {numbers.listing(unpriced)}: `price` is for the whole engine, "
            "and cannot hold for several worker counts. Set `worker_price`, for one worker's hour."
        )
    if any(cell.remote for cell in cells):
        sentences.append("An entry is empty where workers on other machines could not be measured.")
    figures = [_bars(run, workload, measure) for workload in run.plotted for measure in measures]
    return [
        Heading("Memory, CPU and cost" if prices or unpriced else "Memory and CPU"),
        Paragraph(" ".join(sentences), "muted"),
        *filter(None, figures),
        *run.unplotted_note(),
        *run.table(cells, lambda cell: _columns(cell, prices.get(cell.key), cost)),
    ]


def _columns(cell: Cell, price: float | None, cost: Measure) -> Row:
    used = ratios.cpu(cell)
    busy = None if used is None else used / fmean(ratios.totals(cell))
    return {
        **{m.name: numbers.value(m.of(cell), m.written) for m in (MEMORY, CPU)},
        "busy cores": numbers.value(busy, "{:.1f}".format),
        "cores given": numbers.value(cell.workers * cell.threads),
        "price an hour": numbers.value(price, "{:,g}".format),
        cost.name: numbers.value(cost.of(cell), cost.written),
    }


def _bars(run: RunCells, workload: WorkloadCells, measure: Measure) -> Figure | None:
    def draw(axes: Axes) -> None:
        charts.bars(axes, [amount or 0.0 for amount in amounts], run.colours(cells), notes)
        charts.label_rows(
            axes, names, measure.unit, [(cell.library, cell.workers) for cell in cells]
        )

    cells = workload.finished
    amounts = [measure.of(cell) for cell in cells]
    if sum(amount is not None for amount in amounts) < 2:
        return None
    names = [workload.name(cell) for cell in cells]
    notes = ["not known" if amount is None else measure.written(amount) for amount in amounts]
    alt = "; ".join(f"{name}: {note}" for name, note in zip(names, notes, strict=True))
    return plot(f"{workload.title}: {measure.name}", alt, draw, charts.height(len(cells)))
