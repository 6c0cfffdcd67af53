"""Keeps the system's scheduler from stacking one machine's ranks on one core."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from boostbench.engines.job import Job


@contextmanager
def kept_apart(job: Job, rank: int) -> Iterator[None]:
    """Holds for this thread, and for those that it starts meanwhile.

    XGBoost hands each exchange to a thread of its own, thousands of times a second. Left alone,
    Linux lets that thread cut in on a rank that is working, while another core idles.
    """
    with ExitStack() as undo:
        # OpenMP's threads outlive a fit, and would keep this rank's cores when they serve another.
        if sys.platform == "linux" and job.threads == 1 and job.workers > 1:
            # A sandbox may refuse, which costs only time.
            with suppress(OSError):
                _settle(job, rank, undo)
        yield


def _settle(job: Job, rank: int, undo: ExitStack) -> None:
    if os.sched_getscheduler(0) == os.SCHED_OTHER:
        os.sched_setscheduler(0, os.SCHED_BATCH, priority := os.sched_param(0))
        undo.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, priority)
    allowed = sorted(os.sched_getaffinity(0))
    if job.loopback and len(allowed) >= job.workers:
        os.sched_setaffinity(0, allowed[rank :: job.workers])
        undo.callback(os.sched_setaffinity, 0, allowed)
