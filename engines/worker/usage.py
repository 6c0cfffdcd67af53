"""One step's CPU time and peak memory. They are None where other work shares the process."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Amount = TypeVar("Amount", int, float)


@dataclass(eq=False)
class Usage:
    cpu: float | None = None
    peak_memory: int | None = None
    shared: bool = False
    """Whether another step ran in this process meanwhile."""


_running: list[Usage] = []


@contextmanager
def measure() -> Iterator[Usage]:
    _running.append(usage := Usage())
    for each in list(_running):
        each.shared |= len(_running) > 1
    was_reset, began = _reset_peak(), time.process_time()
    try:
        yield usage
    finally:
        _running.remove(usage)
    if not usage.shared:
        usage.cpu = time.process_time() - began
        usage.peak_memory = _peak() if was_reset else None


def total(amounts: list[Amount | None]) -> Amount | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if known and len(known) == len(amounts) else None


def _reset_peak() -> bool:
    """A reused worker still has the peak of earlier steps. Only Linux can reset it."""
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")
        return True
    return False


def _peak() -> int | None:
    found = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(found[1]) * 1024 if found else None
