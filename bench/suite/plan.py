"""Which cells a suite has. No data is read here."""

import itertools
import math

from boostbench.errors import InputError
from boostbench.measure import provenance
from boostbench.reports.results import Cell
from boostbench.suite.schema import Suite

MAX_CELLS = 5_000


def cells(suite: Suite) -> list[Cell]:
    """In the order of running. Each reference comes before the cells that are held against it."""
    sized = [
        (name, size)
        for name, workload in suite.workloads.items()
        for size in (dict.fromkeys(workload.rows) if workload.rows else {None: None})
    ]
    axes = sized, dict.fromkeys(suite.libraries), dict.fromkeys(suite.workers), suite.engine_names()
    if (count := math.prod(map(len, axes))) > MAX_CELLS:
        raise InputError(f"{suite.source} has {count:,} cells; the limit is {MAX_CELLS:,}.")
    _check_workers(suite)
    return [
        Cell(
            workload=name,
            size=size,
            library=library,
            engine=engine,
            workers=workers,
            threads=suite.threads,
            kind=None if settings.type == engine else settings.type or "class",
            remote=settings.remote,
            price=settings.price,
            worker_price=settings.worker_price,
        )
        for (name, size), library, workers, engine in itertools.product(*axes)
        for settings in [suite.settings(engine)]
    ]


def _check_workers(suite: Suite) -> None:
    """Each worker is a process of some hundred MB, so a slip of the finger can fill the memory."""
    here = [name for name in suite.engine_names() if suite.settings(name).spawns_here]
    if here and max(suite.workers) > (limit := max(16, 4 * provenance.cores())):
        raise InputError(
            f'{suite.source}: "{here[0]}" would start {max(suite.workers)} workers on this '
            f"machine, where the limit is {limit}."
        )
