"""Chooses a run's output folder, and keeps other runs out of it."""

import fcntl
import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from boostbench.errors import InputError
from boostbench.measure.artifacts import FOLDERS, stem
from boostbench.measure.cell_runner import STAGING
from boostbench.reports.render import files
from boostbench.reports.results import FILE, Results

ROOT = Path("boostbench-results")
# Room that is held back, so that a disk which fills can still take the record and the report.
RESERVE, RESERVE_BYTES = ".reserve", 8 * 2**20


@contextmanager
def lock_output_dir(
    out: Path | None, suite: str, resume: bool, page: str | None = "comparison"
) -> Iterator[Path]:
    """Lock a folder for a run, and for the `page` that is written when the run ends."""
    try:
        folder = (out or (_latest(suite) if resume else _fresh(suite))).absolute()
        if resume and not (folder / FILE).exists():
            raise InputError(f"{folder} holds no run to resume.")
        folder.mkdir(parents=True, exist_ok=True)
        handle = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise InputError(f"Cannot write to {out or ROOT}: {error.strerror}.") from None
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another run is writing to {folder}.") from None
        if not resume and (folder / FILE).exists():
            raise InputError(f"{folder} holds a run already. Name another --out, or add --resume.")
        if resume:
            # Another program's results.json does not make the folder ours.
            Results.load(folder)
        else:
            _refuse_taken(folder, (STAGING, RESERVE))
        if page:
            files.check(folder, page)
        try:
            _reserve(folder)
            yield folder
        finally:
            release_reserve(folder)
            shutil.rmtree(folder / STAGING, ignore_errors=True)
    finally:
        os.close(handle)


def check_unused(folder: Path) -> None:
    """Refuse a folder in which a new run's models, predictions or logs would mix with others."""
    _refuse_taken(folder, FOLDERS)


def _refuse_taken(folder: Path, names: tuple[str, ...]) -> None:
    for path in map(folder.joinpath, names):
        if os.path.lexists(path) and not (path.is_dir() and not any(path.iterdir())):
            raise InputError(f"{path} exists, and a run writes there. Name another --out.")


def release_reserve(folder: Path) -> None:
    with suppress(OSError):
        (folder / RESERVE).unlink()


def _reserve(folder: Path) -> None:
    # What a run that was killed left behind.
    shutil.rmtree(folder / STAGING, ignore_errors=True)
    try:
        (folder / RESERVE).write_bytes(bytes(RESERVE_BYTES))
    except OSError:
        release_reserve(folder)


def _fresh(suite: str) -> Path:
    for attempt in itertools.count():
        folder = (
            ROOT / f"{datetime.now():%Y%m%d-%H%M%S}{f'.{attempt}' * bool(attempt)}_{stem(suite)}"
        )
        try:
            folder.mkdir(parents=True)
            break
        except FileExistsError:
            if not ROOT.is_dir():
                raise
    return folder


def _latest(suite: str) -> Path:
    runs = [file.parent for file in ROOT.glob(f"*/{FILE}")]
    if not (ours := [run for run in runs if run.name.partition("_")[2] == stem(suite)]):
        raise InputError(f'{ROOT} holds no run of "{suite}" to resume. Name its folder with --out.')
    return max(ours)
