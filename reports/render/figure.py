"""Figures in one style, narrow enough to be read on a phone."""

import textwrap
import warnings
from collections.abc import Callable
from io import BytesIO
from typing import Any

import matplotlib.figure
import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from boostbench.reports.render.document import Figure, printable

WIDTH = 5.2
DPI = 160
INK, MUTED, LINE = "#1c2430", "#59636f", "#dde2e8"
STYLE: dict[str, Any] = {
    # Otherwise a name such as `$x_1$` would be set as a formula.
    "text.parse_math": False,
    # A tenth faster, and no worse at this resolution.
    "text.hinting": "no_hinting",
    "font.size": 9,
    "text.color": INK,
    "axes.labelcolor": MUTED,
    "axes.edgecolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "grid.color": LINE,
    "grid.linewidth": 0.6,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.4,
    "lines.linewidth": 1.5,
    "lines.markersize": 5,
}


def plot(title: str, alt: str, draw: Callable[[Axes], object], height: float = 3.0) -> Figure:
    """Make a figure of what `draw` puts on the axes. Pass users' text through `label`."""
    lines = textwrap.wrap(printable(title), 58)
    # "default" keeps the user's matplotlibrc out, and pyplot is not used, so theirs is left alone.
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        # The table under the figure shows a name for which the font has no letters.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        size = WIDTH, height + 0.18 * (len(lines) - 1)
        figure = matplotlib.figure.Figure(figsize=size, dpi=DPI, layout="constrained")
        canvas = FigureCanvasAgg(figure)
        figure.suptitle("\n".join(lines), x=0.01, ha="left", size=10, weight="bold")
        draw(figure.add_subplot())
        canvas.draw()
    return Figure(title, alt, _png(canvas))


def _png(canvas: FigureCanvasAgg) -> bytes:
    # With a palette, the file is a third of the size and is written sooner.
    full = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba())
    picture = full.convert("RGB").quantize(method=Image.Quantize.FASTOCTREE)
    # Quantizing leaves the background a shade off white, which shows against the page.
    picture.putpalette([255 if level > 251 else level for level in picture.getpalette() or []])
    png = BytesIO()
    picture.save(png, "PNG")
    return png.getvalue()


def label(text: str, width: int = 30) -> str:
    """Return a name for an axis or a legend, without its middle if it would crowd out the plot."""
    text = printable(text)
    return text if len(text) <= width else f"{text[: width // 2 - 1]}…{text[-width // 2 :]}"
