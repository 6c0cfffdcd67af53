"""Memory, CPU and money."""

from functools import partial
from statistics import fmean

from boostbench.reports.analysis import ratios
from boostbench.reports.components import charts
from boostbench.reports.components.run_cells import RunCells, WorkloadCells
from boostbench.reports.render import numbers
from boostbench.reports.render.document import Block, Figure, Heading, Value, muted
from boostbench.reports.results import Cell, CellKey

# The columns that get a figure.
UNITS = {
    "peak memory": "GB",
    "CPU time": "CPU seconds of a sample",
    "cost from cold": "cost",
}


def section(run: RunCells) -> list[Block]:
    cells, prices = run.finished, ratios.hourly_prices(run.results.cells)
    rows = {cell.key: _columns(cell, prices.get(cell.key), run.results.currency) for cell in cells}
    unpriced = [c.engine for c in cells if c.price is not None and c.key not in prices]
    if not unpriced and not any(row[name].text for row in rows.values() for name in UNITS):
        return []
    sentences = [
        "Peak memory is that of all the engine's processes in the cold run, with shared pages "
        "counted once. Busy cores are CPU time over elapsed time."
    ]
    if prices:
        sentences.append("The cost is that of start-up and one cold run, at the hourly price.")
    if any(cell.worker_price is not None for cell in cells):
        sentences.append("With `worker_price`, that is one worker's price times the workers.")
    if unpriced:
        sentences.append(
            f"No cost is given for {numbers.listing(unpriced)}: `price` is for the whole engine, "
            "and cannot hold for several worker counts. Set `worker_price`, for one worker's hour."
        )
    if any(cell.remote for cell in cells):
        sentences.append("An entry is empty where workers on other machines could not be measured.")
    return [
        Heading("Memory, CPU and cost" if prices or unpriced else "Memory and CPU"),
        muted(" ".join(sentences)),
        *run.figures(*(partial(_bars, column, rows) for column in UNITS)),
        *run.table(cells, lambda cell: {**rows[cell.key]}),
    ]


def _columns(cell: Cell, price: float | None, currency: str) -> dict[str, Value]:
    money = partial(numbers.money, currency=currency)
    gigabytes, cpu = cell.peak_memory and cell.peak_memory / 1e9, ratios.cpu(cell)
    return {
        "peak memory": numbers.value(gigabytes, lambda size: numbers.memory(size * 1e9)),
        "CPU time": numbers.value(cpu, numbers.seconds),
        "busy cores": numbers.value(cpu and cpu / fmean(ratios.totals(cell)), "{:.1f}".format),
        "cores given": numbers.value(cell.workers * cell.threads),
        "price an hour": numbers.value(price, money),
        "cost from cold": numbers.value(ratios.cost(cell, price), money),
    }


def _bars(
    column: str, rows: dict[CellKey, dict[str, Value]], run: RunCells, workload: WorkloadCells
) -> Figure | None:
    bars = [run.bar(workload, cell, rows[cell.key][column]) for cell in workload.finished]
    if sum(bar.value.number is not None for bar in bars) < 2:
        return None
    return charts.bars(f"{workload.title}: {column}", UNITS[column], bars)
