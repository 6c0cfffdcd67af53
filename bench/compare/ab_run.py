"""A paired run from end to end: build both sides, measure them, and keep their records."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from boostbench.base import cache
from boostbench.compare import environments, side_suites, targets
from boostbench.compare.environments import Built
from boostbench.compare.interleave import Interleaver, Side
from boostbench.compare.side_suites import NoVerdict, Setup
from boostbench.engines.worker import transfer_timeout
from boostbench.errors import InputError
from boostbench.measure import output_dir, resume
from boostbench.measure.cell_runner import CellRunner
from boostbench.reports.results import FILE, Cell, Git, Results
from boostbench.suite import plan
from boostbench.suite.schema import Suite, load

NAMES = ("base", "new")


class Measured(NamedTuple):
    base: Results
    new: Results
    notes: list[str]
    """Which settings a git side could not take from its commit."""


def measure(
    source: str,
    options: Mapping[str, Any],
    texts: Sequence[str],
    out: Path | None,
    budget: float,
    say: Callable[[str], None],
) -> Measured:
    """Return the records of the two sides, which are kept in base/ and new/ of the folder."""
    suite = load(source, **options)
    parsed = [targets.parse(text, suite.folder) for text in texts]
    if out and any((out / name / FILE).exists() for name in ("", *NAMES)):
        raise InputError(f"{out} holds a run already. Name another --out.")
    # First, so that a mistake in the files on disk is reported as bad input, and at once.
    only_commits = all(isinstance(side, targets.Commit) for side in parsed)
    current = None if only_commits else side_suites.on_disk(suite)
    with ExitStack() as stack:
        stack.enter_context(transfer_timeout.time_limit(suite.timeout))
        # Beside uv's own cache, so that it can link packages and need not copy them.
        with cache.writing():
            (shelf := cache.root() / "sides").mkdir(parents=True, exist_ok=True)
            scratch = Path(stack.enter_context(TemporaryDirectory(dir=shelf)))
        built = [
            _build(side, text, suite, scratch / name, say)
            for side, text, name in zip(parsed, texts, NAMES, strict=True)
        ]
        setups, notes = _set_up(suite, options, current, built, texts)
        folder = stack.enter_context(
            output_dir.lock_output_dir(out, f"compare-{suite.name}", False)
        )
        both = []
        for name, side, own, setup in zip(NAMES, parsed, built, setups, strict=True):
            place = stack.enter_context(
                output_dir.lock_output_dir(folder / name, suite.name, False)
            )
            results = _begin(setup, place, side)
            results.versions |= _versions(own, built)
            trials = {cell.key: _trial(cell, setup, place, own) for cell in results.cells}
            both.append(Side(name, setup.suite, results, trials))
            stack.callback(results.save)
        base, new = (side.results for side in both)
        base.partner, new.partner = new.id, base.id
        Interleaver(both, say).measure(budget)
        base.finished = new.finished = datetime.now(UTC)
    return Measured(base, new, notes)


def _set_up(
    suite: Suite,
    options: Mapping[str, Any],
    current: Setup | None,
    built: Sequence[Built],
    texts: Sequence[str],
) -> tuple[list[Setup], list[str]]:
    """Prepare each side's suite, and say which settings the sides have to share."""
    checkouts = [side.checkout for side in built]
    versioned = side_suites.is_versioned(suite, checkouts)
    shared = [suite.source] if any(checkouts) and not versioned else []
    setups = []
    for checkout, text in zip(checkouts, texts, strict=True):
        if checkout is None:
            assert current is not None
            setups.append(current)
            continue
        try:
            own = side_suites.committed(suite, options, checkout) if versioned else suite
            setups.append(side_suites.in_checkout(own, checkout))
        except InputError as error:
            cause = str(error).replace(str(checkout.tree), str(checkout.repository))
            raise NoVerdict(f'Cannot run the suite of "{text}": {cause}') from None
        shared += side_suites.shared_parameter_files(setups[-1])
    notes = [
        f'The repository has no earlier version of "{name}", so both sides use it as it is now. '
        "A change to it is not judged."
        for name in dict.fromkeys(shared)
    ]
    return [setups[0].scored_like(setups[1]), setups[1]], notes


def _build(
    side: targets.Side, text: str, suite: Suite, scratch: Path, say: Callable[[str], None]
) -> Built:
    if not isinstance(side, targets.Current):
        say(f"Building {targets.shown(text)}")
    try:
        return environments.build(side, [suite.folder, Path.cwd()], scratch)
    except InputError as error:
        raise InputError(targets.shown(f'Cannot build "{text}": {error}')) from None


def _begin(setup: Setup, folder: Path, side: targets.Side) -> Results:
    suite = setup.recorded
    results = resume.start_record(suite, list(setup.works.values()), plan.cells(suite), folder)
    if isinstance(side, targets.Commit):
        results.git = Git(commit=side.id)
    return results


def _trial(cell: Cell, setup: Setup, folder: Path, side: Built) -> CellRunner:
    environment = side.for_engine(users=cell.kind == "class")
    return CellRunner(cell, setup.works[cell.key[:2]], setup.suite, folder, environment)


def _versions(own: Built, both: Sequence[Built]) -> dict[str, str]:
    """One side's versions of every package that either side changed."""
    installed = environments.versions() | own.versions
    return {name: installed[name] for side in both for name in side.versions if name in installed}
