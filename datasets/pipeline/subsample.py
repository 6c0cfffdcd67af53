"""A copy of prepared data with fewer training rows: used to measure training noise."""

import hashlib
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from boostbench.datasets import limits
from boostbench.datasets.pipeline.shuffle import index_in_stratum, permute
from boostbench.datasets.prepared.schema import Prepared
from boostbench.datasets.prepared.writer import PartWriter


def subsample(data: Prepared, seed: int, folder: Path, keep: float = 0.95) -> Prepared:
    """Keep a random share of each group's training rows. The other parts are shared, not copied."""
    train = data.parts["train"]
    spans = [group.spans["train"] for group in data.groups] or [(0, train.rows)]
    sizes = np.array([stop - start for start, stop in spans])
    # Rounded down, so that even a small group loses a row and shows its noise.
    quotas = np.minimum(np.maximum((sizes * keep + 1e-9).astype(np.int64), 1), sizes)
    seen = np.zeros_like(sizes)

    folder.mkdir(parents=True, exist_ok=True)
    schema = pq.read_schema(train.files[0])
    with PartWriter(folder.absolute() / f"train-{seed}.parquet", schema) as writer:
        for path in train.files:
            with pq.ParquetFile(path, pre_buffer=False) as file:
                for batch in file.iter_batches(limits.block_rows(len(schema))):
                    groups = batch["group"].to_numpy() if data.groups else np.zeros(len(batch), int)
                    places = permute(index_in_stratum(groups, seen), sizes[groups], seed)
                    writer.write(batch.filter(places < quotas[groups]))

    stops = np.cumsum(quotas).tolist()
    new_groups = [
        group.model_copy(update={"spans": {**group.spans, "train": (start, stop)}})
        for group, start, stop in zip(data.groups, [0, *stops], stops, strict=False)
    ]
    digest = hashlib.sha256((data.fingerprint + writer.digest).encode()).hexdigest()
    parts = {**data.parts, "train": writer.part}
    return data.model_copy(update={"fingerprint": digest, "parts": parts, "groups": new_groups})
