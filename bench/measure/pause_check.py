"""Finds out whether pauses change the time of an engine.

The harness pauses an engine only while one of its threads is running. That is not enough for one
that also waits for a timer or another program meanwhile, or that works until a time of day.
And some systems are slow to give a resumed engine all its cores back.
"""

import time
from collections.abc import Callable, Sequence
from math import log

from boostbench.process import cores, slices
from boostbench.reports.results import Sample

# Whole samples are noisy, so it takes this many misses to show a difference.
ATTEMPTS = 4
# The time that a sample may differ by. Its share of the cores is steadier, but is counted in ticks.
TIME_TOLERANCE, CPU_TOLERANCE, MIN_CPU_SECONDS = 0.2, 0.12, 0.3
# For the shares of the cores over a few samples, which are steadier still.
SHARE_TOLERANCE, SHARE_SAMPLES, MIN_SHARE_SECONDS = 0.08, 3, 0.15
# A first sample that is shorter is too much imports to stand for a warm one.
LONG_FIRST_SECONDS = 1


class CoreShareCheck:
    """Compares a cell's CPU time per second in slices with that in whole samples, as it goes."""

    def __init__(self, first: Sample) -> None:
        self._whole = _share([first]) if first.total > LONG_FIRST_SECONDS else None

    def distorted(self, sliced: Sequence[Sample], take: Callable[[], Sample]) -> bool:
        """Where the two differ, take whole samples to see whether the machine has changed."""
        if len(sliced) < 2 or (seen := _share(sliced[-SHARE_SAMPLES:])) is None:
            return False
        gaps = [log(seen / self._whole)] if self._whole else []
        for _ in range(SHARE_SAMPLES):
            if gaps and abs(gaps[-1]) < SHARE_TOLERANCE:
                return False
            self._whole = _share([_whole(take)]) or seen
            gaps.append(log(seen / self._whole))
        fresh = gaps[-SHARE_SAMPLES:]
        return min(fresh) > SHARE_TOLERANCE or max(fresh) < -SHARE_TOLERANCE


def _share(samples: Sequence[Sample]) -> float | None:
    cpu = sum(sample.cpu or 0 for sample in samples)
    enough = cpu > MIN_SHARE_SECONDS * len(samples)
    return cpu / sum(sample.total for sample in samples) if enough else None


def _whole(take: Callable[[], Sample]) -> Sample:
    cores.wake()
    return take()


def unchanged_by_pauses(take: Callable[[], Sample], first: Sample) -> bool:
    """For a user's engine, before it is timed. `first` is a whole sample."""
    whole = [first]
    for _ in range(ATTEMPTS):
        paused = _with_pauses(take, whole[-1].total)
        if not paused.sliced or any(_agree(paused, other) for other in whole):
            return True
        whole.append(_whole(take))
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
