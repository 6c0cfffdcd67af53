"""Parts that several figures have: a row for each cell, every sample, a legend underneath."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from boostbench.reports.analysis import ratios
from boostbench.reports.render import numbers
from boostbench.reports.render.colours import Look
from boostbench.reports.render.figure import INK, MUTED
from boostbench.reports.results import Cell


def height(rows: int, legend_lines: int = 0) -> float:
    """The height of a figure with that many rows. Past 300 of them, the rows get thinner."""
    return 0.95 + 0.2 * legend_lines + 0.23 * min(max(rows, 2), 300)


def rows(axes: Axes, names: Sequence[str], unit: str, breaks: Sequence[object] = ()) -> None:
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


def aside(axes: Axes, y: float, text: str) -> None:
    """Write in the right margin of a row."""
    axes.text(1.02, y, text, va="center", size=8, transform=axes.get_yaxis_transform())


def bars(axes: Axes, lengths: Sequence[float], looks: Sequence[Look], notes: Sequence[str]) -> None:
    axes.barh(range(len(lengths)), lengths, height=0.62, color=[look.colour for look in looks])
    for y, (length, text) in enumerate(zip(lengths, notes, strict=True)):
        note(axes, length, y, text)
    axes.set_xlim(0, 1.28 * max(lengths) or 1)


def samples(axes: Axes, cells: Sequence[Cell], looks: Sequence[Look]) -> None:
    """Show each cell's warm samples over a bar of their mean, and its cold sample."""
    timed = [(y, cell, looks[y]) for y, cell in enumerate(cells) if ratios.timed(cell)]
    means = [ratios.warm(cell).mean for _, cell, _ in timed]
    colours = [look.colour for *_, look in timed]
    axes.barh([y for y, *_ in timed], means, height=0.7, color=colours, alpha=0.3)
    longest = max((s.total for _, cell, _ in timed for s in cell.samples), default=1.0)
    coldest = max((cell.cold.total for _, cell, _ in timed if cell.cold), default=0.0)
    # One very slow cold run would squeeze all the warm ones against the axis.
    edge = max(longest, min(coldest, 2 * longest))
    for (y, cell, look), mean in zip(timed, means, strict=True):
        totals = [sample.total for sample in cell.samples]
        apart = np.linspace(-0.3, 0.3, len(totals) + 2)[1:-1]
        axes.plot(totals, y + apart, look.marker, color=look.colour, markersize=3.5)
        if cell.cold and cell.cold.total > edge:
            beyond = f"cold {numbers.seconds(cell.cold.total)} →"
            axes.text(1.04 * edge, y, beyond, ha="right", va="center", size=8)
        elif cell.cold:
            axes.plot(cell.cold.total, y, "x", color=INK, markersize=4.5, markeredgewidth=0.9)
        aside(axes, y, numbers.seconds(mean))
    for y, cell in enumerate(cells):
        if not ratios.timed(cell):
            note(axes, 0, y, cell.status)
    axes.set_xlim(0, 1.05 * edge)
    cold = mark("x", INK, markersize=4.5, markeredgewidth=0.9)
    legend(
        axes, {"later samples (the bar is their mean)": mark("o", MUTED), "first, cold run": cold}
    )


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
