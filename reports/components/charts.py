"""Parts that several figures have: a row for each cell, every sample, a legend underneath."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from boostbench.reports.analysis import ratios
from boostbench.reports.components import table_values
from boostbench.reports.render import numbers
from boostbench.reports.render.colours import EngineStyle
from boostbench.reports.render.document import Figure
from boostbench.reports.render.figure import INK, MUTED, plot
from boostbench.reports.results import Cell


def height(rows: int, legend_lines: int = 0) -> float:
    """The height of a figure with that many rows. Past 300 of them, the rows get thinner."""
    return 0.95 + 0.2 * legend_lines + 0.23 * min(max(rows, 2), 300)


def label_rows(axes: Axes, names: Sequence[str], unit: str, breaks: Sequence[object] = ()) -> None:
    """Name a row for each y from 0 down, with a rule wherever `breaks` changes."""
    # Plain texts, which are laid out several times as fast as ticks.
    for y, name in enumerate(names):
        axes.text(-0.02, y, name, ha="right", va="center", transform=axes.get_yaxis_transform())
    for y in range(1, len(breaks)):
        if breaks[y] != breaks[y - 1]:
            axes.axhline(y - 0.5, color=MUTED, linewidth=0.4)
    axes.set(yticks=[], ylim=(len(names) - 0.4, -0.6), xlabel=unit)
    axes.locator_params(axis="x", nbins=6)


def note(axes: Axes, x: float, y: float, text: str) -> None:
    """Write just right of a point."""
    place: dict[str, Any] = {"xytext": (5, 0), "textcoords": "offset points", "va": "center"}
    axes.annotate(text, (x, y), size=8, color=MUTED, **place)


def margin_note(axes: Axes, y: float, text: str) -> None:
    """Write in the right margin of a row."""
    axes.text(1.02, y, text, va="center", size=8, transform=axes.get_yaxis_transform())


def bars(
    axes: Axes, lengths: Sequence[float], colours: Sequence[str], notes: Sequence[str]
) -> None:
    axes.barh(range(len(lengths)), lengths, height=0.62, color=colours)
    for y, (length, text) in enumerate(zip(lengths, notes, strict=True)):
        note(axes, length, y, text)
    axes.set_xlim(0, 1.28 * max(lengths) or 1)


def samples(
    title: str,
    rows: Sequence[tuple[str, Cell]],
    styles: dict[str, EngineStyle],
    breaks: Sequence[object],
) -> Figure:
    """Show each cell's warm samples over a bar of its time, and its cold sample."""

    def draw(axes: Axes) -> None:
        _samples(axes, [cell for _, cell in rows], styles)
        label_rows(axes, [name for name, _ in rows], "seconds", breaks)

    alt = "; ".join(f"{name}: {table_values.time(cell).text or cell.status}" for name, cell in rows)
    return plot(f"{title}: time to fit and predict", alt, draw, height(len(rows), 1))


def _samples(axes: Axes, cells: Sequence[Cell], styles: dict[str, EngineStyle]) -> None:
    timed = [(y, cell, styles[cell.engine]) for y, cell in enumerate(cells) if ratios.timed(cell)]
    times = [ratios.seconds(cell) for _, cell, _ in timed]
    colours = [style.colour for *_, style in timed]
    axes.barh([y for y, *_ in timed], times, height=0.7, color=colours, alpha=0.3)
    longest = max((s.total for _, cell, _ in timed for s in cell.samples), default=1.0)
    coldest = max((cell.cold.total for _, cell, _ in timed if cell.cold), default=0.0)
    # One very slow cold run would squeeze all the warm ones against the axis.
    edge = max(longest, min(coldest, 2 * longest))
    for (y, cell, style), time in zip(timed, times, strict=True):
        totals = [sample.total for sample in cell.samples]
        offsets = np.linspace(-0.3, 0.3, len(totals) + 2)[1:-1]
        axes.plot(totals, y + offsets, style.marker, color=style.colour, markersize=3.5)
        if cell.cold and cell.cold.total > edge:
            beyond = f"cold {numbers.seconds(cell.cold.total)} →"
            axes.text(1.04 * edge, y, beyond, ha="right", va="center", size=8)
        elif cell.cold:
            axes.plot(cell.cold.total, y, "x", color=INK, markersize=4.5, markeredgewidth=0.9)
        margin_note(axes, y, numbers.seconds(time))
    for y, cell in enumerate(cells):
        if not ratios.timed(cell):
            note(axes, 0, y, cell.status)
    axes.set_xlim(0, 1.05 * edge)
    cold = mark("x", INK, markersize=4.5, markeredgewidth=0.9)
    legend(axes, {"later samples (bar: their mean)": mark("o", MUTED), "first, cold run": cold})


def mark(marker: str, colour: str, linestyle: Literal["", "-"] = "", **style: Any) -> Line2D:
    return Line2D([], [], marker=marker, color=colour, linestyle=linestyle, **style)


def legend(axes: Axes, entries: dict[str, Any], columns: int = 5) -> None:
    """Put a legend under the figure, where it hides nothing."""
    handles: list[Artist] = list(entries.values())
    # Matplotlib drops a label that starts with an underscore, unless it is set afterwards.
    blank = [""] * len(handles)
    longest = max(map(len, entries))
    columns = min(columns, max(2, 76 // (longest + 6)))
    made = axes.figure.legend(handles, blank, loc="outside lower center", ncols=columns)
    for text, name in zip(made.get_texts(), entries, strict=True):
        text.set_text(name)
