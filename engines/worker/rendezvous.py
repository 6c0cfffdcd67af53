"""Ranks exchange their addresses and their shares of the bin sample, through staging."""

import contextlib
import json
import os
import socket
import time

import numpy as np
import psutil
import pyarrow as pa

from boostbench.datasets.prepared.reader import Rows, query_bounds
from boostbench.datasets.prepared.schema import Prepared
from boostbench.engines.job import Job
from boostbench.engines.libraries import GlobalStats
from boostbench.engines.worker.staging import Staging


def own_host(job: Job) -> str:
    """The address at which peers can reach this worker."""
    if job.loopback:
        return "127.0.0.1"
    if named := os.environ.get("BOOSTBENCH_HOST") or os.environ.get("SPARK_LOCAL_IP"):
        return socket.gethostbyname(named)
    up = {name for name, stats in psutil.net_if_stats().items() if stats.isup}
    external = [
        address.address
        for name, addresses in psutil.net_if_addrs().items()
        for address in addresses
        if name in up
        and address.family == socket.AF_INET
        and not address.address.startswith("127.")
    ]
    # The first interface may be a bridge for containers. A cluster knows a host by its name.
    with contextlib.suppress(OSError):
        if (known := socket.gethostbyname(socket.gethostname())) in external:
            return known
    return external[0] if external else "127.0.0.1"


def bin_sample_rows(rows: Rows, span: range, total: int, size: int) -> Rows:
    """Those of `rows` that belong to the bin sample, which is the same for any sharding."""
    if total <= size:
        return rows
    chosen = np.sort(np.random.default_rng(0).choice(total, size, replace=False))
    return rows.take(chosen[(chosen >= span.start) & (chosen < span.stop)] - span.start)


def totals(data: Prepared, rows: Rows) -> list[float]:
    """These rows' share of `GlobalStats.totals`."""
    if data.kind.classifies:
        return np.bincount(rows.label.astype(np.intp), rows.weight, len(data.classes)).tolist()
    weight = np.ones(len(rows)) if rows.weight is None else rows.weight.astype(np.float64)
    if rows.query is not None:
        starts = query_bounds([rows.query])[:-1]
        return [len(starts), float(weight[starts].sum())]
    return [float(weight.sum()), float((weight * rows.label).sum())]


def exchange(job: Job, rank: int, address: str, own: GlobalStats) -> tuple[list[str], GlobalStats]:
    """Return every rank's address, and the ranks' `own` samples and totals combined."""
    if job.workers == 1:
        return [address], own
    staging = Staging(job.staging)
    if f"meet/{rank}" in staging.names("meet"):
        raise RuntimeError(
            f"Rank {rank} was started twice, so its first attempt was lost. "
            "Distributed training cannot recover from that; run the job again."
        )
    info = json.dumps([address, own.totals])
    batch = _pack(own.sample).replace_schema_metadata({"info": info})
    content = pa.BufferOutputStream()
    with pa.ipc.new_stream(content, batch.schema) as stream:
        stream.write(batch)
    staging.put(f"meet/{rank}", memoryview(content.getvalue()))
    _wait_for_all(job, staging)
    streams = (pa.ipc.open_stream(staging.get(f"meet/{peer}")) for peer in range(job.workers))
    batches = [stream.read_next_batch() for stream in streams]
    addresses, sums = zip(*(json.loads(b.schema.metadata[b"info"]) for b in batches), strict=True)
    return list(addresses), GlobalStats(own.rows, _unpack(batches), np.sum(sums, axis=0).tolist())


def _pack(rows: Rows) -> pa.RecordBatch:
    """Row by row, as the features are stored in memory."""
    features = pa.FixedSizeListArray.from_arrays(rows.features.ravel(), rows.features.shape[1])
    given = {name: values for name, values in vars(rows).items() if values is not None}
    return pa.record_batch(given | {"features": features})


def _unpack(batches: list[pa.RecordBatch]) -> Rows:
    names = set(batches[0].schema.names) - {"features"}
    others = {name: np.concatenate([batch[name] for batch in batches]) for name in names}
    features = np.concatenate([batch["features"].flatten() for batch in batches])
    weight = others.pop("weight", None)
    return Rows(features.reshape(len(others["row"]), -1), weight=weight, **others)


def _wait_for_all(job: Job, staging: Staging) -> None:
    began = time.monotonic()
    while (arrived := len(staging.names("meet"))) < job.workers:
        waited = time.monotonic() - began
        if staging.names("errors"):
            raise RuntimeError("Another rank failed during the rendezvous.")
        if waited > job.deadline:
            raise TimeoutError(
                f"Only {arrived} of {job.workers} ranks arrived within {job.deadline:g} s. "
                f"The engine has to run {job.workers} at once, each in a process of its own."
            )
        # Polling less often as time passes adds 2% to the wait, and spares an object store.
        time.sleep(min(0.001 + waited / 50, 1))
