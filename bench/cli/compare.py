"""`boostbench compare`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from boostbench.errors import InputError, suggest

if TYPE_CHECKING:
    from boostbench.reports.gate.record import Aspect, Comparison


class Format(StrEnum):
    terminal = "terminal"
    markdown = "markdown"
    json = "json"


def compare(
    base: Annotated[str, typer.Argument(metavar="BASE", show_default=False)],
    new: Annotated[str, typer.Argument(metavar="NEW", show_default=False)],
    only: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="Judge only these of time, memory, quality and parity."),
    ] = None,
    form: Annotated[Format, typer.Option("--format", help="What to print.")] = Format.terminal,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write comparison.html, .md and .json here."),
    ] = None,
) -> None:
    """Say whether NEW is worse than BASE in time, memory, quality or parity.

    Each is an output folder, its results.json, an MLflow run id, or branch:NAME for the latest run
    of a branch.

    Exits with 0 if nothing was shown to be worse, 1 if something was, 2 on bad input, and 3 if
    there is no verdict.
    """
    comparison = _stored(base, new, _aspects(only))
    comparison.base, comparison.new = base, new
    _show(comparison, form)
    if out:
        _save(comparison, out)
    raise typer.Exit(comparison.exit_code)


def _aspects(only: str | None) -> "list[Aspect]":
    from boostbench.reports.gate.record import ASPECTS

    names = ASPECTS if only is None else [name.strip() for name in only.split(",")]
    for name in names:
        if name not in ASPECTS:
            raise InputError(f'--only: cannot judge "{name}". {suggest(name, ASPECTS)}')
    return [aspect for aspect in ASPECTS if aspect in names]


def _stored(base: str, new: str, judged: "list[Aspect]") -> "Comparison":
    from boostbench.locate import Missing, locate
    from boostbench.reports.gate import judge
    from boostbench.reports.gate.record import Comparison

    after = locate(new)
    try:
        before = locate(base, like=after)
    except Missing as error:
        return Comparison(problem=f"The baseline is missing. {error}")
    return judge.compare(before, after, judged)


def _show(comparison: "Comparison", form: Format) -> None:
    from rich.console import Console

    from boostbench.reports import console, markdown
    from boostbench.reports.gate.page import document

    if form is Format.json:
        print(comparison.model_dump_json(indent=1))
    elif form is Format.markdown:
        print(markdown.render(document(comparison)), end="")
    else:
        console.render(document(comparison), Console())


def _save(comparison: "Comparison", folder: Path) -> None:
    from boostbench.reports import pages
    from boostbench.reports.gate.page import document

    pages.save(document(comparison), folder, "comparison")
    pages.store({"comparison.json": comparison.model_dump_json(indent=1).encode()}, folder)
