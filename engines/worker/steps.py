"""What a worker does. Every engine of ours has each of its workers call `perform` once."""

import gc
import heapq
import json
import os
import platform
import re
import socket
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import pyarrow as pa

from boostbench.datasets.prepared.reader import PartReader, Rows, shard
from boostbench.datasets.prepared.schema import PartName
from boostbench.engines.job import Job, ModelSpec, RankReport
from boostbench.engines.libraries import GlobalStats, Model, Network, library
from boostbench.engines.worker import outputs, rendezvous, usage
from boostbench.engines.worker.staging import Staging

# Rows predicted at a time, so that memory does not grow with the test set.
PREDICT_ROWS = 2**17
# A round costs about as much as this many rows, however few a model has.
ROUND_OVERHEAD_ROWS = 2_000


class WorkerStats:
    """What a worker counts as it goes."""

    def __init__(self) -> None:
        self.phases: dict[str, float] = defaultdict(float)
        self.trees: dict[int, int] = {}
        self.rows = 0

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.phases[name] += time.perf_counter() - began


WorkerStep = Callable[[Job, int, WorkerStats], None]


def fit_distributed(job: Job, rank: int, tally: WorkerStats) -> None:
    """Train one model with the other ranks, on this rank's share of the rows."""
    recipe, rows = job.recipes[0], job.data.parts["train"].rows
    span = shard(rows, rank, job.workers)
    trainer = library(job.library).trainer(job.data, recipe, job.threads)
    with tally.phase("read"):
        train = PartReader(job.data, "train", job.threads).read(span)
        # Every rank judges all the validation rows, and so all stop at the same round.
        valid = job.read("valid") if recipe.early_stopping else None
    alone = job.workers == 1
    host = rendezvous.own_host(job)
    with nullcontext("") if alone else trainer.address(host, rank, job.workers) as address:
        with tally.phase("meet"):
            sample = rendezvous.bin_sample_rows(train, span, rows, recipe.bin_sample)
            offer = rendezvous.RankInfo(address, sample, rendezvous.totals(job.data, train))
            addresses, overview = rendezvous.exchange(job, rank, offer)
        with tally.phase("bin"):
            # Before joining the network: inside it, each rank would bin only its own rows.
            trainer.bin(train, valid, overview)
            del train, valid, sample, offer, overview
            pa.default_memory_pool().release_unused()
        with tally.phase("boost"):
            network = Network(rank, addresses, job.deadline, job.loopback)
            model = trainer.boost(None if alone else network)
    with tally.phase("save"):
        if rank == 0:
            outputs.put_models(job, rank, [(0, model.dump())])
    tally.rows, tally.trees[0] = len(span), model.trees


def predict_distributed(job: Job, rank: int, tally: WorkerStats) -> None:
    [(_, content)] = outputs.get_models(job)
    model = library(job.library).load(content, job.threads)
    span = shard(job.data.parts["test"].rows, rank, job.workers)
    reader = PartReader(job.data, "test", job.threads)
    outputs.put_predictions(job, rank, _predictions(model, reader, span, 0))
    tally.rows = len(span)


def fit_independent(job: Job, rank: int, tally: WorkerStats) -> None:
    """Train this worker's share of many models."""
    parts: tuple[PartName, ...] = ("train", "valid")
    readers = {part: PartReader(job.data, part, job.threads) for part in parts}

    def models() -> Iterator[tuple[int, bytes]]:
        for unit in assign_models(job)[rank]:
            with tally.phase("read"):
                train, valid = (readers[part].read(job.span(part, unit)) for part in parts)
            model = fit_serial(job, unit, train, valid, job.threads, tally)
            with tally.phase("save"):
                yield unit.number, model.dump()

    outputs.put_models(job, rank, models())


def predict_independent(job: Job, rank: int, tally: WorkerStats) -> None:
    units, reader = job.units(), PartReader(job.data, "test", job.threads)
    tables: list[pa.Table] = []
    for number, content in outputs.get_models(job, rank):
        span = job.span("test", units[number])
        tables += _predictions(
            library(job.library).load(content, job.threads), reader, span, number
        )
        tally.rows += len(span)
    outputs.put_predictions(job, rank, tables)


def fit_serial(
    job: Job, unit: ModelSpec, train: Rows, valid: Rows, threads: int, tally: WorkerStats
) -> Model:
    """Train one model on rows that are all in this process."""
    trainer = library(job.library).trainer(job.data, unit.recipe, threads)
    with tally.phase("bin"):
        sample = rendezvous.bin_sample_rows(
            train, range(len(train)), len(train), unit.recipe.bin_sample
        )
        overview = GlobalStats(len(train), sample, rendezvous.totals(job.data, train))
        trainer.bin(train, valid if unit.recipe.early_stopping and len(valid) else None, overview)
    with tally.phase("boost"):
        model = trainer.boost(None)
    tally.rows += len(train)
    tally.trees[unit.number] = model.trees
    return model


def assign_models(job: Job) -> list[list[ModelSpec]]:
    """Share many models out: the largest first, each to the worker with the least work so far."""

    def cost(unit: ModelSpec) -> int:
        depth = max(unit.recipe.params.get("max_depth", 6), 1)
        return (len(job.span("train", unit)) + ROUND_OVERHEAD_ROWS) * unit.recipe.rounds * depth

    loads = [(0, rank) for rank in range(job.workers)]
    hands: list[list[ModelSpec]] = [[] for _ in loads]
    for unit in sorted(job.units(), key=cost, reverse=True):
        load, rank = loads[0]
        hands[rank].append(unit)
        heapq.heapreplace(loads, (load + cost(unit), rank))
    # In the order of the file, so that a worker reads each row group once.
    return [sorted(hand, key=lambda unit: unit.group or 0) for hand in hands]


def _predictions(model: Model, reader: PartReader, span: range, number: int) -> Iterator[pa.Table]:
    for start in range(0, len(span), PREDICT_ROWS):
        rows = reader.read(span[start : start + PREDICT_ROWS])
        yield outputs.prediction_table(rows.row, model.predict(rows.features), number)


def preload(name: str, rank: int) -> None:
    """Pay for a worker's imports."""
    library(name)
    # PySpark collects garbage after each task, and would go through all those modules each time.
    gc.freeze()


def run_step(task: WorkerStep, job: Job, rank: int) -> None:
    """Do one worker's part, and leave its report or its error in staging."""
    staging, name = Staging(job.staging), f"reports/{task.__name__}-{rank}"
    # A runner may repeat a bundle that had finished.
    if name in staging.names("reports"):
        return
    tally = WorkerStats()
    try:
        with usage.measured() as used:
            task(job, rank, tally)
    except Exception as error:
        # Only the first: a repeated attempt fails because of it.
        if f"errors/{rank}" not in staging.names("errors"):
            cause = f"Rank {rank}: {type(error).__name__}: {error}"
            staging.put(f"errors/{rank}", json.dumps([time.time(), cause]).encode())
        raise
    report = RankReport(
        rank=rank,
        host=socket.gethostname(),
        pid=os.getpid(),
        rows=tally.rows,
        cpu=used.cpu,
        peak_memory=used.peak_memory,
        versions={"python": platform.python_version(), job.library: library(job.library).VERSION},
        phases=tally.phases,
        trees=tally.trees,
    )
    staging.put(name, report.model_dump_json().encode())


def reports(job: Job, task: WorkerStep) -> list[RankReport]:
    staging = Staging(job.staging)
    names = [n for n in staging.names("reports") if n.startswith(f"reports/{task.__name__}-")]
    found = [RankReport.model_validate_json(staging.get(name)) for name in names]
    return sorted(found, key=lambda report: report.rank)


def first_error(job: Job) -> str | None:
    """The earliest of the ranks' errors. The later ones say only that a peer went away."""
    staging = Staging(job.staging)
    errors = [json.loads(staging.get(name)) for name in staging.names("errors")]
    if not errors:
        return None
    cause = min(errors)[1]
    # One that is killed leaves no error, so the earliest is then a peer's.
    gone = re.search(r"reduce failed|Poll error|Socket \w+ error|Connection reset", cause)
    return f"A rank was killed, or its link was cut. {cause}" if gone else cause
