"""What a rank does about the harness, which pauses it while other cells take their slices.

This imports nothing of boostbench, because it is also pickled whole for Spark's workers.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Names a file that holds the seconds of all pauses so far. It is locked during a pause.
VARIABLE = "BOOSTBENCH_PAUSES"


def possible() -> bool:
    return Path(os.environ.get(VARIABLE, "")).is_file()


@contextmanager
def forbidden() -> Iterator[None]:
    """A pause makes a socket call with a timeout fail, and ranks connect with such calls."""
    if not possible():
        yield
        return
    with Path(os.environ[VARIABLE]).open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


def clock() -> float:
    """Seconds, not counting pauses."""
    with forbidden():
        paused = float(Path(os.environ[VARIABLE]).read_bytes()) if possible() else 0
        return time.perf_counter() - paused
