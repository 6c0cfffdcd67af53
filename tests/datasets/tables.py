"""Small tables, and short ways to prepare and read them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from boostbench.datasets.prepare import cache_table, prepare
from boostbench.datasets.spec import DataSpec


def customers(rows=200):
    random = np.random.default_rng(0)
    days = pd.to_timedelta(random.integers(0, 600, rows), "D")
    return pd.DataFrame(
        {
            "city": random.choice(["Köln", "New York", "Rome, Lazio"], rows),
            "balance": random.normal(0, 3000, rows).round(2),
            "signup": pd.Timestamp("2023-01-01") + days,
            "autopay": random.random(rows) < 0.5,
            "calls": random.integers(0, 9, rows),
            "churned": random.choice(["yes", "no"], rows, p=[0.3, 0.7]),
        }
    )


def load(data, target="churned", rows=None, **keys):
    """Prepare a table, or what a name or a path stands for."""
    location = str(data) if isinstance(data, str | Path) else cache_table(data)
    return prepare(DataSpec(data=location, target=target, **keys).anchored(Path.cwd()), rows)


def load_text(text, target="churned", name="table.csv", **keys):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return load(name, target, **keys)


def part(data, name):
    frame = pq.read_table(data.parts[name].files).to_pandas()
    assert len(frame) == data.parts[name].rows
    return frame


def every_row(data):
    """Return all parts in the order of the source."""
    return pd.concat(part(data, name) for name in data.parts).sort_values("row", ignore_index=True)


def feature(data, name):
    return every_row(data)[data.columns[[f.name for f in data.features].index(name)]].to_numpy()


def levels(data):
    return {feature.name: feature.levels for feature in data.features}


def has_note(data, *words):
    return any(all(word in note for word in words) for note in data.notes)
