"""A copy of prepared data with fewer training rows: used to measure training noise."""

import hashlib
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from boostbench.datasets import limits
from boostbench.datasets.pipeline.shuffle import Ints, permute
from boostbench.datasets.prepared.reader import PartReader, query_bounds
from boostbench.datasets.prepared.schema import Prepared
from boostbench.datasets.prepared.writer import PartWriter


def subsample(data: Prepared, seed: int, folder: Path, keep: float = 0.95) -> Prepared:
    """Keep a random share of each group's training rows or, in ranking, of its queries.

    The other parts are shared, not copied.
    """
    train = data.parts["train"]
    edges = np.array(
        [0, *(g.spans["train"][1] for g in data.groups)] if data.groups else [0, train.rows]
    )
    bounds = None
    if data.kind.by_query:
        # A fold may start with the query that the one before it ends with.
        bounds = np.union1d(query_bounds(PartReader(data, "train").pieces("query")), edges)

    def unit_at(rows: Ints) -> Ints:
        return rows if bounds is None else np.searchsorted(bounds, rows, side="right") - 1

    firsts = unit_at(edges)
    sizes = np.diff(firsts)
    # Rounded down, so that even a small group loses a row and shows its noise.
    quotas = np.minimum(np.maximum((sizes * keep + 1e-9).astype(np.int64), 1), sizes)
    kept, at = np.zeros_like(sizes), 0

    folder.mkdir(parents=True, exist_ok=True)
    schema = pq.read_schema(train.files[0])
    with PartWriter(folder.absolute() / f"train-{seed}.parquet", schema) as writer:
        for path in train.files:
            with pq.ParquetFile(path, pre_buffer=False) as file:
                for batch in file.iter_batches(limits.block_rows(len(schema))):
                    groups = batch["group"].to_numpy() if data.groups else np.zeros(len(batch), int)
                    units = unit_at(np.arange(at, at + len(batch))) - firsts[groups]
                    chosen = permute(units, sizes[groups], seed) < quotas[groups]
                    writer.write(batch.filter(chosen))
                    kept += np.bincount(groups[chosen], minlength=len(kept))
                    at += len(batch)

    stops = np.cumsum(kept).tolist()
    new_groups = [
        group.model_copy(update={"spans": {**group.spans, "train": (start, stop)}})
        for group, start, stop in zip(data.groups, [0, *stops], stops, strict=False)
    ]
    digest = hashlib.sha256((data.fingerprint + writer.digest).encode()).hexdigest()
    parts = {**data.parts, "train": writer.part}
    return data.model_copy(update={"fingerprint": digest, "parts": parts, "groups": new_groups})
