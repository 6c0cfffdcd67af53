"""A document on disk. It replaces an earlier one of ours, and no other file."""

import re
from contextlib import suppress
from html import unescape
from pathlib import Path
from urllib.parse import quote

from boostbench.errors import InputError
from boostbench.reports.render import html, markdown
from boostbench.reports.render.document import Document, Figure, walk

# The files that are stored with each page.
DATA = {
    "report": ["results.csv", "answer.json"],
    "history": ["history.csv"],
    "comparison": ["comparison.json"],
}
# How our files begin. Those of earlier releases must match too.
_CONTENTS = {
    ".html": r"""<!doctype html>\n.*<link rel="icon" href="data:,">\n<title>(.*?)</title>\n""",
    ".md": r"# Benchmark\b.*\n## How to repeat it\n",
    ".csv": r"(run,|suite,)?workload,size,library,engine,workers,",
    ".json": r'\{\s*("format": \d+,\s*"base": |"engines": \[.*\],\s*"libraries": \[)',
}


class WriteError(InputError):
    """The disk is full, or the folder cannot be written."""


def check(folder: Path, stem: str) -> None:
    """Refuse a folder in which the page would replace a file that boostbench did not write."""
    names = [f"{stem}.html", f"{stem}.md", *DATA.get(stem, [])]
    present = [folder / name for name in names if (folder / name).exists()]
    if foreign := [file for file in present if not _is_ours(file)]:
        raise InputError(
            f"{foreign[0]} was not written by boostbench, and would be replaced. "
            "Move it, or name another --out."
        )


def save(document: Document, folder: Path, stem: str) -> None:
    """Write STEM.html, STEM.md and the latter's pictures in STEM-figures/."""
    check(folder, stem)
    figures = [block for block in walk(document.blocks) if isinstance(block, Figure)]
    names = [f"{stem}-figures/{n:03}-{_slug(f.title)}.png" for n, f in enumerate(figures, 1)]
    text = markdown.render(document, [quote(name) for name in names])
    files = {
        f"{stem}.html": html.render(document).encode(),
        f"{stem}.md": text.encode(),
        **{name: figure.png for name, figure in zip(names, figures, strict=True)},
    }
    store(files, folder)
    for picture in (folder / f"{stem}-figures").glob("[0-9][0-9][0-9]-*.png"):
        if f"{stem}-figures/{picture.name}" not in files:
            picture.unlink()


def store(files: dict[str, bytes], folder: Path) -> None:
    """Each file appears whole or not at all, since half of one would not be known as ours."""
    for name, content in files.items():
        file = folder / name
        draft = file.with_name(f".{file.name}.draft")
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(content)
            draft.replace(file)
        except OSError as error:
            with suppress(OSError):
                draft.unlink()
            raise WriteError(f"Cannot write {file}: {error.strerror}.") from None


def _is_ours(file: Path) -> bool:
    if (text := _read(file)) is None:
        return False
    if not text.strip() or re.match(_CONTENTS[file.suffix], text, re.DOTALL):
        return True
    # Other Markdown is ours if it has the title of the page beside it.
    page = re.match(_CONTENTS[".html"], _read(file.with_suffix(".html")) or "", re.DOTALL)
    return bool(page and text.startswith(markdown.render(Document(unescape(page[1]), []))))


def _read(file: Path) -> str | None:
    try:
        return file.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return None


def _slug(title: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", title.lower()))[:60]
