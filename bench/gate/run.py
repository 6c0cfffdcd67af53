"""A paired run from end to end: build both sides, measure them, and keep their records."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from boostbench import folders, plan, record
from boostbench.datasets import cache
from boostbench.errors import InputError
from boostbench.gate import environments, sides
from boostbench.gate.environments import Built
from boostbench.gate.turns import Turns
from boostbench.reports.results import FILE, Cell, Git, Results
from boostbench.suite import Suite
from boostbench.trial import Trial
from boostbench.work import Work, ready

NAMES = ("base", "new")


def measure(
    suite: Suite, texts: Sequence[str], out: Path | None, budget: float, say: Callable[[str], None]
) -> list[Results]:
    """Return the records of the two sides, which are kept in base/ and new/ of the folder."""
    parsed = [sides.parse(text, suite.folder) for text in texts]
    if out and any((out / name / FILE).exists() for name in ("", *NAMES)):
        raise InputError(f"{out} holds a run already. Name another --out.")
    sized = dict.fromkeys(cell.key[:2] for cell in plan.cells(suite))
    works = {key: ready(suite, *key) for key in sized}
    with ExitStack() as stack:
        # Beside uv's own cache, so that it can link packages and need not copy them.
        with cache.writing():
            (shelf := cache.root() / "sides").mkdir(parents=True, exist_ok=True)
            scratch = Path(stack.enter_context(TemporaryDirectory(dir=shelf)))
        built = [
            _build(side, text, suite, scratch / name, say)
            for side, text, name in zip(parsed, texts, NAMES, strict=True)
        ]
        folder = stack.enter_context(folders.claimed(out, f"compare-{suite.name}", False))
        runs, trials = [], []
        for name, side, own in zip(NAMES, parsed, built, strict=True):
            place = stack.enter_context(folders.claimed(folder / name, suite.name, False))
            runs.append(results := _begin(suite, list(works.values()), place, side))
            results.versions |= _versions(own, built)
            trials.append([_trial(c, works[c.key[:2]], suite, place, own) for c in results.cells])
            stack.callback(results.save)
        runs[0].partner, runs[1].partner = runs[1].id, runs[0].id
        Turns(suite, runs, list(zip(trials[0], trials[1], strict=True)), say).measure(budget)
        for results in runs:
            results.finished = datetime.now(UTC)
    return runs


def _build(
    side: sides.Side, text: str, suite: Suite, scratch: Path, say: Callable[[str], None]
) -> Built:
    if not isinstance(side, sides.Current):
        say(f"Building {sides.shown(text)}")
    try:
        return environments.build(side, [suite.folder, Path.cwd()], scratch)
    except InputError as error:
        raise InputError(f'Cannot build "{sides.shown(text)}": {error}') from None


def _begin(suite: Suite, works: list[Work], folder: Path, side: sides.Side) -> Results:
    results = record.begin(suite, works, plan.cells(suite), folder)
    if isinstance(side, sides.Commit):
        results.git = Git(commit=side.id)
    return results


def _trial(cell: Cell, work: Work, suite: Suite, folder: Path, side: Built) -> Trial:
    return Trial(cell, work, suite, folder, side.for_engine(users=cell.kind == "class"))


def _versions(own: Built, both: Sequence[Built]) -> dict[str, str]:
    """One side's versions of every package that either side changed."""
    installed = environments.versions() | own.versions
    return {name: installed[name] for side in both for name in side.versions if name in installed}
