"""Chooses a run's output folder, and keeps other runs out of it."""

import fcntl
import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from boostbench.errors import InputError
from boostbench.measure.artifacts import FOLDERS, STAGING, stem
from boostbench.reports.render import files
from boostbench.reports.results import FILE, Results

ROOT = Path("boostbench-results")
# Disk space that is reserved, so that results and report can be written when the disk fills up.
RESERVE, RESERVE_BYTES = ".reserve", 8 * 2**20


@contextmanager
def lock_output_dir(
    out: Path | None, suite: str, resume: bool = False, page: str | None = "comparison"
) -> Iterator[Path]:
    """Lock a folder for a run, and for the `page` that is written when the run ends."""
    try:
        folder = (out or (_latest(suite) if resume else _create(suite))).absolute()
        if resume and not (folder / FILE).exists():
            raise InputError(f"{folder} holds no run to resume.")
        folder.mkdir(parents=True, exist_ok=True)
        handle = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise InputError(f"Cannot write to {out or ROOT}: {error.strerror}.") from None
    with ExitStack() as stack:
        stack.callback(os.close, handle)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another run is writing to {folder}.") from None
        if resume:
            # Refuses another program's results.json.
            Results.load(folder)
        elif (folder / FILE).exists():
            raise InputError(f"{folder} holds a run already. Name another --out, or add --resume.")
        else:
            check_unused(folder, (STAGING, RESERVE))
        if page:
            files.check(folder, page)
        # A run that was killed leaves its staging folder behind.
        shutil.rmtree(folder / STAGING, ignore_errors=True)
        stack.callback(shutil.rmtree, folder / STAGING, ignore_errors=True)
        stack.callback(release_reserve, folder)
        try:
            (folder / RESERVE).write_bytes(bytes(RESERVE_BYTES))
        except OSError:
            release_reserve(folder)
        yield folder


def check_unused(folder: Path, names: tuple[str, ...] = FOLDERS) -> None:
    """Refuse a folder in which a new run's files would mix with others."""
    for path in map(folder.joinpath, names):
        if os.path.lexists(path) and not (path.is_dir() and not any(path.iterdir())):
            raise InputError(f"{path} exists, and a run writes there. Name another --out.")


def release_reserve(folder: Path) -> None:
    with suppress(OSError):
        (folder / RESERVE).unlink()


def _create(suite: str) -> Path:
    for attempt in itertools.count():
        suffix = f".{attempt}" if attempt else ""
        folder = ROOT / f"{datetime.now():%Y%m%d-%H%M%S}{suffix}_{stem(suite)}"
        try:
            folder.mkdir(parents=True)
            break
        except FileExistsError:
            if not ROOT.is_dir():
                raise
    return folder


def _latest(suite: str) -> Path:
    runs = [file.parent for file in ROOT.glob(f"*/{FILE}")]
    if not (matching := [run for run in runs if run.name.partition("_")[2] == stem(suite)]):
        raise InputError(f'{ROOT} holds no run of "{suite}" to resume. Name its folder with --out.')
    return max(matching)
