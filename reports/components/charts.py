"""Parts that several figures have: a row for each cell, every sample, a legend underneath."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from boostbench.reports.analysis import ratios
from boostbench.reports.components import table_values
from boostbench.reports.render import numbers
from boostbench.reports.render.colours import EngineStyle
from boostbench.reports.render.document import Figure, Value
from boostbench.reports.render.figure import INK, MUTED, plot
from boostbench.reports.results import Cell


class Bar(NamedTuple):
    name: str
    value: Value
    colour: str
    group: object = None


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
    title: str, unit: str, rows: Sequence[Bar], overlay: Callable[[Axes], None] | None = None
) -> Figure:
    """A horizontal bar chart. `overlay` draws over it, and adds a legend."""

    def draw(axes: Axes) -> None:
        lengths = [bar.value.number or 0.0 for bar in rows]
        axes.barh(range(len(rows)), lengths, height=0.62, color=[bar.colour for bar in rows])
        for y, text in enumerate(notes):
            note(axes, lengths[y], y, text)
        axes.set_xlim(0, 1.28 * max(lengths) or 1)
        label_rows(axes, [bar.name for bar in rows], unit, [bar.group for bar in rows])
        if overlay:
            overlay(axes)

    notes = ["not known" if bar.value.number is None else bar.value.text for bar in rows]
    alt = "; ".join(f"{b.name}: {n}" if n else b.name for b, n in zip(rows, notes, strict=True))
    return plot(title, alt, draw, height(len(rows), 1 if overlay else 0))


def samples(
    title: str, rows: Sequence[tuple[str, Cell, object]], styles: dict[str, EngineStyle]
) -> Figure:
    """Each cell's warm samples over a bar of its time. A row is a name, a cell and a group."""

    def draw(axes: Axes) -> None:
        for y, cell in enumerate(cells):
            if ratios.timed(cell):
                _samples(axes, y, cell, styles[cell.engine], edge)
            else:
                note(axes, 0, y, cell.status)
        axes.set_xlim(0, 1.05 * edge)
        label_rows(axes, names, "seconds", groups)
        legend(axes, {"later samples (bar: their mean)": mark("o", MUTED), "first, cold run": cold})

    names, cells, groups = zip(*rows, strict=True)
    timed = [cell for cell in cells if ratios.timed(cell)]
    longest = max((sample.total for cell in timed for sample in cell.samples), default=1.0)
    coldest = max((cell.cold.total for cell in timed if cell.cold), default=0.0)
    # One very slow cold run would squeeze all the warm ones against the axis.
    edge = max(longest, min(coldest, 2 * longest))
    cold = mark("x", INK, markersize=4.5, markeredgewidth=0.9)
    alt = "; ".join(f"{name}: {table_values.time(c).text or c.status}" for name, c, _ in rows)
    return plot(f"{title}: time to fit and predict", alt, draw, height(len(rows), 1))


def _samples(axes: Axes, y: int, cell: Cell, style: EngineStyle, edge: float) -> None:
    axes.barh(y, ratios.seconds(cell), height=0.7, color=style.colour, alpha=0.3)
    offsets = np.linspace(-0.3, 0.3, len(ratios.totals(cell)) + 2)[1:-1]
    axes.plot(ratios.totals(cell), y + offsets, style.marker, color=style.colour, markersize=3.5)
    if cell.cold and cell.cold.total > edge:
        beyond = f"cold {numbers.seconds(cell.cold.total)} →"
        axes.text(1.04 * edge, y, beyond, ha="right", va="center", size=8)
    elif cell.cold:
        axes.plot(cell.cold.total, y, "x", color=INK, markersize=4.5, markeredgewidth=0.9)
    margin_note(axes, y, numbers.seconds(ratios.seconds(cell)))


def mark(marker: str, colour: str, linestyle: Literal["", "-"] = "", **style: Any) -> Line2D:
    return Line2D([], [], marker=marker, color=colour, linestyle=linestyle, **style)


def legend(axes: Axes, entries: dict[str, Any]) -> None:
    """Put a legend under the figure, where it hides nothing."""
    # Matplotlib drops a label that starts with an underscore, unless it is set afterwards.
    handles, blank = list(entries.values()), [""] * len(entries)
    columns = min(5, max(2, 76 // (max(map(len, entries)) + 6)))
    made = axes.figure.legend(handles, blank, loc="outside lower center", ncols=columns)
    for text, name in zip(made.get_texts(), entries, strict=True):
        text.set_text(name)
