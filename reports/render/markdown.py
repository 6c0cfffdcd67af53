"""A document as GitHub's Markdown."""

import html
import re
from collections.abc import Iterator, Sequence

from boostbench.reports.render import document as doc
from boostbench.reports.render.document import printable, printable_lines

# GitHub finds mathematics, mentions, references, emoji and links after it has undone backslashes.
# Only a code span keeps such a word as typed.
ACTIVE = re.compile(r"[$@]|#\d|://|www\.|:[a-z_+-][\w+-]*:|:\d{3,}:", re.IGNORECASE)
MARKUP = re.compile(r"[\\`*\[\]|~#]|(?<![^\W_])_|_(?![^\W_])")
LIST_MARK = re.compile(r"^(?=[-+])|^\d+(?=[.)]( |$))")


def render(document: doc.Document, pictures: Sequence[str] = ()) -> str:
    """`pictures` are the addresses of the figures, in order. Without them, figures are left out."""
    blocks = [doc.Heading(document.title, level=1), *document.blocks]
    return _blocks(blocks, iter(pictures)) + "\n"


def _blocks(blocks: Sequence[doc.Block], pictures: Iterator[str]) -> str:
    return "\n\n".join(filter(None, (_block(block, pictures) for block in blocks)))


def _block(block: doc.Block, pictures: Iterator[str]) -> str:
    match block:
        case doc.Heading(text, level):
            return f"{'#' * level} {_inline(text)}"
        case doc.Paragraph(text):
            return _line(text)
        case doc.Bullets(items):
            return "\n".join(f"- {_line(item)}" for item in items)
        case doc.Code(text):
            fence = _ticks(text, at_least=3)
            return f"{fence}text\n{printable_lines(text)}\n{fence}"
        case doc.Table():
            return _table(block)
        case doc.Figure(title, alt):
            address = next(pictures, None)
            return f"![{_escape(printable(f'{title}. {alt}'))}]({address})" if address else ""
        case doc.Details(summary, blocks):
            label = re.sub(
                r"\S*[$@#:]\S*", _html_word, html.escape(printable(summary), quote=False)
            )
            return (
                f"<details><summary>{label}</summary>\n\n{_blocks(blocks, pictures)}\n\n</details>"
            )
        case doc.Callout(blocks):
            return _blocks(blocks, pictures)


def _table(table: doc.Table) -> str:
    def row(texts: Sequence[str]) -> str:
        return f"| {' | '.join(_inline(text, in_table=True) for text in texts)} |"

    caption = [f"**{_inline(table.caption.strip())}**", ""] if table.caption else []
    rule = f"| {' | '.join('--:' if numeric else '---' for numeric in table.numeric())} |"
    rows = [row([value.text for value in values]) for values in table.values()]
    return "\n".join([*caption, row(table.header), rule, *rows])


def _line(text: str) -> str:
    return LIST_MARK.sub(r"\g<0>\\", _inline(text).lstrip(" "))


def _inline(text: str, in_table: bool = False) -> str:
    def word(text: str) -> str:
        if not ACTIVE.search(text):
            return _escape(text)
        ticks = _ticks(text, at_least=1)
        inner = text.replace("|", "\\|") if in_table else text
        return f"{ticks} {inner} {ticks}" if "`" in text else f"`{inner}`"

    return " ".join(word(part) for part in printable(text).split(" "))


def _html_word(match: re.Match[str]) -> str:
    return f"<code>{match[0]}</code>" if ACTIVE.search(match[0]) else match[0]


def _escape(text: str) -> str:
    return html.escape(MARKUP.sub(r"\\\g<0>", text), quote=False)


def _ticks(text: str, at_least: int) -> str:
    """Return a run of backticks that nothing in the text can close."""
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])
