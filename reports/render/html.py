"""A document as one HTML file that needs nothing else."""

import struct
from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from boostbench.reports.render.document import Block, Document, Heading, printable, printable_lines


def render(document: Document) -> str:
    sections = [b for b in document.blocks if isinstance(b, Heading) and b.level == 2]
    anchors = {id(heading): f"section-{n}" for n, heading in enumerate(sections, 1)}
    page = _templates().get_template("page.html")
    return page.render(document=document, sections=sections, anchor=lambda h: anchors.get(id(h)))


def fragment(blocks: Sequence[Block]) -> str:
    """Render blocks with no style or script, for a page that has its own, such as a notebook."""
    page = _templates().get_template("blocks.html")
    return page.render(blocks=blocks, anchor=lambda _: None, plain=True)


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("boostbench.reports.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_finalize,
    )
    environment.filters |= {
        "runs": lambda blocks: groupby(blocks, lambda block: type(block).__name__),
        "lines": lambda text: Markup.escape(printable_lines(text)),
        "base64": lambda data: Markup(b64encode(data).decode()),
        "pixels": lambda png: struct.unpack(">II", png[16:24]),
    }
    return environment


def _finalize(value: Any) -> Any:
    return printable(value) if type(value) is str else value
