"""Where prepared data, downloads and tools are kept between runs."""

import errno
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from boostbench.errors import InputError

# Only these are ever cleared, since BOOSTBENCH_CACHE may name a folder that holds other things.
CACHE_KINDS = {
    "prepared": "prepared data",
    "downloads": "downloaded data",
    "tables": "tables passed from Python",
    "digests": "checksums of source files",
    "jdk": "Java",
    "jars": "Spark's packages",
    "sides": "environments that a killed `compare --run` left behind",
}


def root() -> Path:
    folder = os.environ.get("BOOSTBENCH_CACHE") or platformdirs.user_cache_dir("boostbench")
    return Path(folder).expanduser().absolute()


def entry(
    kind: str,
    key: str,
    build: Callable[[Path], object],
    intact: Callable[[Path], bool] = Path.exists,
) -> Path:
    """Return an entry's folder, which `build` fills if it is missing: once, and atomically."""
    from filelock import FileLock

    folder = root() / kind / key
    if intact(folder):
        return folder
    with writing(), FileLock(_lock(folder)):
        if not intact(folder):
            partial = folder.with_suffix(".partial")
            for leftover in (folder, partial):
                shutil.rmtree(leftover, ignore_errors=True)
            try:
                partial.mkdir(parents=True, mode=0o700)
                build(partial)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return folder


@contextmanager
def writing() -> Iterator[None]:
    """Explain a failure to write to the cache."""
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        cause = "the disk is full" if full else error.strerror or str(error)
        advice = "Make room (`boostbench cache --clear`), or set" if full else "Set"
        raise InputError(
            f"cannot write to the cache at {root()}: {cause}. "
            f"{advice} BOOSTBENCH_CACHE to another folder."
        ) from None


def entries(kind: str) -> list[Path]:
    folder = root() / kind
    return sorted(folder.iterdir()) if folder.is_dir() else []


def size(path: Path) -> int:
    files = path.rglob("*") if path.is_dir() else [path]
    return sum(file.lstat().st_size for file in files if file.is_file())


def remove(path: Path) -> bool:
    """Remove an entry, unless a run is building it."""
    from filelock import FileLock, Timeout

    try:
        with FileLock(_lock(path), timeout=0):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
    except Timeout:
        return False
    return True


def _lock(path: Path) -> Path:
    return root() / "locks" / f"{path.parent.name}-{path.stem}"
