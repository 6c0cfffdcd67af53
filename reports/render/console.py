"""A document in the terminal."""

from collections.abc import Sequence

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from boostbench.reports.render import document as doc
from boostbench.reports.render.document import printable, printable_lines

STYLES: dict[doc.Tone | None, str] = {"good": "green", "bad": "bold red", "muted": "dim", None: ""}
# A file or a CI log has no width, and Rich would take it for 80 columns.
LOG_WIDTH = 160


def render(document: doc.Document, console: Console) -> None:
    """Print the document. Figures are left out, and so is an empty title."""
    if document.title:
        console.print(_text(document.title, "bold"))
    _blocks(document.blocks, console)


def _blocks(blocks: Sequence[doc.Block], console: Console) -> None:
    # Sentences are left for the terminal to wrap, so that each is one line of a log.
    for block in blocks:
        match block:
            case doc.Heading(text):
                console.print()
                console.print(_text(text, "bold"), soft_wrap=True)
            case doc.Paragraph(text, tone):
                console.print(_text(text, STYLES[tone]), soft_wrap=True)
            case doc.Bullets(items):
                for item in items:
                    console.print(_text(f"- {item}"), soft_wrap=True)
            case doc.Code(text):
                console.print(Padding(Text(printable_lines(text)), (0, 0, 0, 4), expand=False))
            case doc.Table():
                console.print()
                if block.caption:
                    console.print(_text(block.caption, "bold"), soft_wrap=True)
                console.print(_table(block, console), crop=False)
            case doc.Details(summary, inner):
                _blocks([doc.Paragraph(summary), *inner], console)
            case doc.Callout(inner):
                _blocks(inner, console)


def _table(table: doc.Table, console: Console) -> Table:
    grid = Table(box=None, pad_edge=False, header_style="bold")
    for name, numeric in zip(table.header, table.numeric(), strict=True):
        grid.add_column(_text(name), justify="right" if numeric else "left", overflow="fold")
    for row in table.values():
        grid.add_row(*(_text(value.text, STYLES[value.tone]) for value in row))
    if not console.is_terminal:
        wide = console.options.update_width(max(console.width, LOG_WIDTH))
        grid.width = console.measure(grid, options=wide).maximum
    return grid


def _text(text: str, style: str = "") -> Text:
    # Rich reads markup and emoji in a `str`, and never in a `Text`.
    return Text(printable(text), style=style)
