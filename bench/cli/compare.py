"""`boostbench compare`."""

import signal
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from boostbench.cli.options import lists, option, split
from boostbench.errors import InputError, NotFound, suggest

if TYPE_CHECKING:
    from boostbench.reports.regression.verdict import Aspect, Comparison

# Enough for three turns of a small suite on every engine, and no longer than a job may wait.
BUDGET = 600


class Format(StrEnum):
    terminal = "terminal"
    markdown = "markdown"
    json = "json"


def compare(
    base: Annotated[str, typer.Argument(metavar="BASE", show_default=False)],
    new: Annotated[str, typer.Argument(metavar="NEW", show_default=False)],
    run: Annotated[str | None, option("SUITE", "Measure both sides now, in turns.")] = None,
    budget: Annotated[
        float | None, option("SECONDS", f"With --run: when to stop sampling.  [default: {BUDGET}]")
    ] = None,
    engines: Annotated[str | None, option("A,B", "With --run: the engines.")] = None,
    libraries: Annotated[str | None, option("A,B", "With --run: the libraries.")] = None,
    workers: Annotated[str | None, option("1,2", "With --run: the worker counts.")] = None,
    rows: Annotated[str | None, option("100k,1M", "With --run: the sizes.")] = None,
    only: Annotated[
        str | None, option("A,B", "Judge only these of time, memory, quality and parity.")
    ] = None,
    form: Annotated[Format, typer.Option("--format", help="What to print.")] = Format.terminal,
    out: Annotated[Path | None, option("DIR", "Write comparison.html, .md and .json.")] = None,
) -> None:
    """Say whether NEW is worse than BASE in time, memory, quality or parity.

    Each is an output folder, its results.json, an MLflow run id, or branch:NAME for the latest run
    of a branch. With --run, each is "current", a git ref, or requirements such as "xgboost==3.1.1".

    Exits with 0 if nothing was shown to be worse, 1 if something was, 2 on bad input, and 3 if
    there is no verdict.
    """
    judged = _aspects(only)
    options = lists(engines=engines, libraries=libraries, workers=workers, rows=rows)
    if run is not None:
        if budget is None:
            budget = BUDGET if {"time", "memory"} & {*judged} else 0
        comparison, out = _paired(run, options, (base, new), budget, out, judged)
    elif options or budget is not None:
        raise InputError(f"--{next(iter(options), 'budget')} needs --run SUITE.")
    else:
        comparison = _stored(base, new, judged)
    _show(comparison, form)
    if out:
        _save(comparison, out)
        typer.echo(f"Report: {out / 'comparison.html'}", err=True)
    raise typer.Exit(comparison.exit_code)


def _aspects(only: str | None) -> "list[Aspect]":
    from boostbench.reports.regression.verdict import ASPECTS

    names = ASPECTS if only is None else split(only)
    for name in names:
        if name not in ASPECTS:
            raise InputError(f'--only: cannot judge "{name}". {suggest(name, ASPECTS)}')
    return [aspect for aspect in ASPECTS if aspect in names]


def _stored(base: str, new: str, judged: "list[Aspect]") -> "Comparison":
    from boostbench.reports.regression import judge
    from boostbench.reports.regression.verdict import Comparison
    from boostbench.tracking.locate import locate

    after = locate(new)
    try:
        before = locate(base, like=after)
    except NotFound as error:
        return Comparison(base=base, new=new, problem=f"The baseline is missing. {error}")
    return judge.compare(before, after, judged).model_copy(update={"base": base, "new": new})


def _paired(
    suite: str,
    options: dict[str, list[str]],
    sides: tuple[str, str],
    budget: float,
    out: Path | None,
    judged: "list[Aspect]",
) -> "tuple[Comparison, Path | None]":
    from boostbench.compare.ab_run import measure
    from boostbench.compare.side_suites import NoVerdict
    from boostbench.compare.targets import shown
    from boostbench.reports.regression import judge
    from boostbench.reports.regression.verdict import Comparison
    from boostbench.reports.render.document import printable

    def say(line: str) -> None:
        typer.echo(printable(line), err=True)

    if not budget >= 0:
        raise InputError("--budget must be 0 or more seconds.")
    # CI cancels a job with this signal.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        base, new, notes = measure(suite, options, sides, out, budget, say)
    except NoVerdict as error:
        return Comparison(base=shown(sides[0]), new=shown(sides[1]), problem=str(error)), out
    except KeyboardInterrupt:
        raise typer.Exit(130) from None
    comparison = judge.compare(base, new, judged)
    comparison.base, comparison.new = map(shown, sides)
    comparison.notes += notes
    assert new.folder is not None
    return comparison, out or new.folder.parent.relative_to(Path.cwd())


def _show(comparison: "Comparison", form: Format) -> None:
    from rich.console import Console

    from boostbench.reports.pages.regression import document
    from boostbench.reports.render import console, markdown

    if form is Format.json:
        print(comparison.model_dump_json(indent=1))
    elif form is Format.markdown:
        print(markdown.render(document(comparison)), end="")
    else:
        console.render(document(comparison), Console())


def _save(comparison: "Comparison", folder: Path) -> None:
    from boostbench.reports.pages.regression import document
    from boostbench.reports.render import files

    files.save(document(comparison), folder, "comparison")
    files.store({"comparison.json": comparison.model_dump_json(indent=1).encode()}, folder)
