"""Keeps the system's scheduler from putting one machine's ranks on one core."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from boostbench.engines.libraries import Network


@contextmanager
def pin_to_cores(network: Network, threads: int) -> Iterator[None]:
    """Pin this thread, and those that it starts meanwhile, to the rank's share of the cores."""
    world = len(network.addresses)
    with ExitStack() as undo:
        # OpenMP's threads outlive a fit, and would keep this rank's cores when they serve another.
        if sys.platform == "linux" and network.loopback and threads == 1:
            allowed = sorted(os.sched_getaffinity(0))
            # A sandbox may refuse, which costs only time.
            with suppress(OSError):
                if len(allowed) >= world:
                    os.sched_setaffinity(0, allowed[network.rank :: world])
                    undo.callback(os.sched_setaffinity, 0, allowed)
        yield
