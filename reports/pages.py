"""A document on disk."""

import re
from pathlib import Path
from urllib.parse import quote

from boostbench.errors import InputError
from boostbench.reports import html, markdown
from boostbench.reports.document import Document, Figure, walk


def save(document: Document, folder: Path, stem: str) -> None:
    """Write STEM.html, STEM.md and the latter's pictures in STEM-figures/."""
    figures = [block for block in walk(document.blocks) if isinstance(block, Figure)]
    names = [f"{stem}-figures/{n:03}-{_slug(f.title)}.png" for n, f in enumerate(figures, 1)]
    files = {name: figure.png for name, figure in zip(names, figures, strict=True)}
    files[f"{stem}.html"] = html.render(document).encode()
    files[f"{stem}.md"] = markdown.render(document, [quote(name) for name in names]).encode()
    store(files, folder)
    for picture in (folder / f"{stem}-figures").glob("[0-9][0-9][0-9]-*.png"):
        if f"{stem}-figures/{picture.name}" not in files:
            picture.unlink()


def store(files: dict[str, bytes], folder: Path) -> None:
    try:
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write {error.filename or folder}: {error.strerror}.") from None


def _slug(title: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", title.lower()))[:60]
