"""What a page is made of. All text here is plain: only the renderers know any markup."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

Tone = Literal["good", "bad", "muted"]

# Control characters, and those that reorder the text around them.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    text: str
    tone: Tone | None = None


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Code:
    """Lines to show as they are: a command, a file, the end of a log."""

    text: str


@dataclass(frozen=True)
class Value:
    """An entry of a table that is more than its text."""

    text: str
    number: float | None = None
    """What it sorts by. A column that holds numbers is aligned to the right."""
    tone: Tone | None = None
    colour: str | None = None
    """Of a mark before the text, which ties the row to the figures."""


Row = dict[str, str | Value]
"""The entries of a table's row, by column."""


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str | Value]]
    caption: str = ""

    def values(self) -> list[list[Value]]:
        return [[Value(v) if isinstance(v, str) else v for v in row] for row in self.rows]

    def numeric(self) -> list[bool]:
        rows = self.values()
        return [any(row[i].number is not None for row in rows) for i in range(len(self.header))]


@dataclass(frozen=True)
class Figure:
    """A picture, as `figure.plot` makes it. Neighbours sit side by side where there is room."""

    title: str
    alt: str
    """What it shows, for a reader who cannot see it."""
    png: bytes


@dataclass(frozen=True)
class Details:
    """Blocks that stay folded until the reader asks for them."""

    summary: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Callout:
    """Blocks that are set apart from the rest: the answer."""

    blocks: Sequence["Block"]


Block = Heading | Paragraph | Bullets | Code | Table | Figure | Details | Callout


@dataclass(frozen=True)
class Document:
    title: str
    blocks: Sequence[Block]


def muted(text: str) -> Paragraph:
    return Paragraph(text, "muted")


def walk(blocks: Sequence[Block]) -> Iterator[Block]:
    """Yield the blocks in reading order, those inside others included."""
    for block in blocks:
        yield block
        if isinstance(block, Details | Callout):
            yield from walk(block.blocks)


def printable(text: str) -> str:
    """Spell out the characters that would act on a terminal or break a line, as `\\x1b`."""
    return UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def printable_lines(text: str) -> str:
    return "\n".join(printable(line.expandtabs(4)) for line in text.splitlines())
