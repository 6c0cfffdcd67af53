"""How time changes with the number of workers, and with the number of rows."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, NullLocator

from boostbench.reports.analysis import ratios, scaling
from boostbench.reports.analysis.grouping import grouped
from boostbench.reports.analysis.ranking import group_title, rankable, workload_title
from boostbench.reports.analysis.scaling import Growth
from boostbench.reports.components import charts, table_values
from boostbench.reports.components.run_cells import RunCells, omitted_note
from boostbench.reports.render import numbers
from boostbench.reports.render.document import Block, Figure, Heading, Row, Value, muted
from boostbench.reports.render.figure import MUTED, label, plot
from boostbench.reports.results import Cell

MOST_FIGURES = 6
Series = Sequence[Cell]


def section(run: RunCells) -> list[Block]:
    blocks = [*_over_workers(run), *_over_rows(run)]
    return [Heading("Scaling"), *blocks] if blocks else []


def _over_workers(run: RunCells) -> list[Block]:
    def columns(cell: Cell) -> Row:
        base = bases[cell.key]
        gain = run.group_of(cell).timing.warm(base, cell)
        return {
            "speed-up": table_values.ratio(gain),
            "over": numbers.count(base.workers, "worker"),
            "efficiency": numbers.value(gain.value * base.workers / cell.workers, "{:.0%}".format),
            "note": "more workers than cores" if run.results.oversubscribed(cell) else "",
        }

    groups = grouped(filter(rankable, run.cells), lambda cell: (cell.peer_key, cell.engine))
    every = [sorted(cells, key=lambda cell: cell.workers) for cells in groups if len(cells) > 1]
    if not every:
        return []
    bases = {cell.key: series[0] for series in every for cell in series[1:]}
    panels = grouped(every, lambda series: series[0].peer_key)
    largest = sorted(panels, key=lambda panel: -(panel[0][0].size or 0))[:MOST_FIGURES]
    return [
        Heading("Speed-up over workers", level=3),
        muted("Each engine's time against its own with the fewest workers."),
        *(_speed_up(run, panel) for panel in largest),
        *omitted_note(MOST_FIGURES, len(panels), "workloads, sizes and libraries"),
        *run.table((cell for series in every for cell in series[1:]), columns),
    ]


def _speed_up(run: RunCells, panel: Sequence[Series]) -> Figure:
    def draw(axes: Axes) -> None:
        key: dict[str, object] = {}
        for series in panel:
            engine = series[0].engine
            style = run.styles[engine]
            gains = [ratios.Ratio(1.0), *(timing.warm(series[0], cell) for cell in series[1:])]
            x, y = [cell.workers for cell in series], [gain.value for gain in gains]
            (key[label(engine, 20)],) = axes.plot(x, y, marker=style.marker, color=style.colour)
            low, high = zip(*(g.interval or (g.value, g.value) for g in gains), strict=True)
            axes.vlines(x, low, high, color=style.colour, linewidth=0.8)
        ideal = [count / counts[0] for count in counts]
        (key["ideal"],) = axes.plot(counts, ideal, ":", color=MUTED, linewidth=1)
        over = [cell for series in panel for cell in series if run.results.oversubscribed(cell)]
        axes.set(xlabel="workers", ylabel="speed-up", xticks=counts)
        if over and run.results.hardware:
            left, right = axes.get_xlim()
            edge = max(left, run.results.hardware.cores / over[0].threads)
            key["beyond the cores"] = axes.axvspan(edge, right, color=MUTED, alpha=0.12, lw=0)
            axes.set_xlim(left, right)
        axes.set_ylim(0, min(axes.get_ylim()[1], 1.5 * max(*ideal, *ends)))
        charts.legend(axes, key)

    counts = sorted({cell.workers for series in panel for cell in series})
    timing = run.group_of(panel[0][0]).timing
    ends = [timing.warm(series[0], series[-1]).value for series in panel]
    alt = "; ".join(
        f"{series[0].engine}: {numbers.times(end)} with {series[-1].workers} workers"
        for series, end in zip(panel, ends, strict=True)
    )
    first = panel[0][0]
    return plot(f"{workload_title(first)} · {first.library}: speed-up", alt, draw, 3.3)


def _over_rows(run: RunCells) -> list[Block]:
    def columns(cell: Cell) -> Row:
        growth = by_key[cell.key]
        checked = len(growth.cells) > 2
        return {
            "rows": "",
            "fixed": numbers.value(growth.line.fixed, numbers.seconds),
            "a million rows": numbers.value(growth.line.per_row * 1e6, numbers.seconds),
            "worst misfit": numbers.value(growth.misfit if checked else None, "{:.0%}".format),
            "beats the plain library": _wins(growth),
        }

    every = scaling.growths(run.groups)
    if not every:
        return []
    by_key = {growth.cells[0].key: growth for growth in every}
    panels = grouped(every, lambda g: (g.cells[0].workload, g.cells[0].library, g.cells[0].workers))
    return [
        Heading("Time over rows", level=3),
        muted(
            "Each line is a fixed overhead plus a cost for each row, fitted to the times. "
            "It holds between the sizes measured, and two sizes cannot show whether it fits."
        ),
        *(_lines(run, panel) for panel in panels[:MOST_FIGURES]),
        *omitted_note(MOST_FIGURES, len(panels), "workloads, libraries and worker counts"),
        *run.table((growth.cells[0] for growth in every), columns),
    ]


def _wins(growth: Growth) -> Value:
    if not growth.judged:
        return Value("")
    if growth.wins_from is None:
        return Value(f"not at {growth.judged[-1]:,} rows, the most measured", tone="muted")
    if growth.wins_from == growth.judged[0]:
        return Value("at every size measured")
    crossing = float(f"{growth.crossing or 0:.2g}")
    near = f"; the lines cross near {crossing:,.0f}" if crossing else ""
    return Value(f"from {growth.wins_from:,} rows{near}")


def _lines(run: RunCells, panel: Sequence[Growth]) -> Figure:
    def draw(axes: Axes) -> None:
        key = {}
        for growth in panel:
            engine = growth.cells[0].engine
            style = run.styles[engine]
            points = [(scaling.rows(c), s.total) for c in growth.cells for s in c.samples]
            axes.plot(*zip(*points, strict=True), style.marker, color=style.colour, markersize=3.5)
            sizes = np.geomspace(points[0][0], points[-1][0], 40)
            axes.plot(sizes, [growth.line.at(size) for size in sizes], color=style.colour, lw=1)
            key[label(engine, 20)] = charts.mark(style.marker, style.colour, linestyle="-")
        axes.set(xscale="log", yscale="log", xlabel="rows (log scale)")
        axes.set_ylabel(f"{run.sample_mode} seconds (log scale)")
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_locator(LogLocator(subs=(1, 3)))
            axis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda time, _: f"{time:g}"))
        charts.legend(axes, key)

    alt = "; ".join(
        f"{g.cells[0].engine}: {numbers.seconds(g.line.fixed)} "
        f"and {numbers.seconds(g.line.per_row * 1e6)} a million rows"
        for g in panel
    )
    title = group_title(panel[0].cells[0].key._replace(size=None))
    return plot(f"{title}: time over rows", alt, draw, 3.3)
