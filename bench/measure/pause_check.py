"""Finds out whether pauses change the time of a user's engine.

The harness pauses an engine only while one of its threads is running. That is not enough for one
that also waits for a timer or another program meanwhile, or that works until a time of day.
"""

import time
from collections.abc import Callable
from math import log

from boostbench.process import slices
from boostbench.reports.results import Sample

# Whole samples are noisy, so it takes this many misses to show a difference.
ATTEMPTS = 4
# The time that a sample may differ by. Its share of the cores is steadier, but is counted in ticks.
TIME_TOLERANCE, CPU_TOLERANCE, MIN_CPU_SECONDS = 0.2, 0.12, 0.3


def unchanged_by_pauses(take: Callable[[], Sample], first: Sample) -> bool:
    """`first` is a whole sample, and `take` takes another."""
    whole = [first]
    for _ in range(ATTEMPTS):
        paused = _with_pauses(take, whole[-1].total)
        if not paused.sliced or any(_agree(paused, other) for other in whole):
            return True
        whole.append(take())
        if _agree(paused, whole[-1]):
            return True
    return False


def _with_pauses(take: Callable[[], Sample], seconds: float) -> Sample:
    taken: list[Sample] = []
    done = False

    def sample() -> None:
        nonlocal done
        try:
            taken.append(take())
        finally:
            done = True

    def idle() -> None:
        while not done and (share := slices.current()):
            time.sleep(max(share.left, 0))
            share.hand_over()

    slices.alternate([slices.Step(sample, seconds), slices.Step(idle, seconds, parallel=False)])
    return taken[0]


def _agree(a: Sample, b: Sample) -> bool:
    shift = log(a.total / b.total)
    if a.cpu and b.cpu and min(a.cpu, b.cpu) > MIN_CPU_SECONDS:
        return abs(shift) < TIME_TOLERANCE and abs(log(a.cpu / b.cpu) - shift) < CPU_TOLERANCE
    return abs(shift) < TIME_TOLERANCE
