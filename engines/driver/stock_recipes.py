"""What the two stock recipes share: they get rows from their engine, as records or frames."""

import json
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from boostbench.datasets.prepared.reader import Rows
from boostbench.engines.job import FitReport, Job, ModelSpec
from boostbench.engines.worker import outputs, steps
from boostbench.engines.worker.staging import Staging


def without_query(uri: str) -> str:
    """Remove pyarrow's options. Spark and Beam take theirs from the engine's settings."""
    return uri.partition("?")[0] if "://" in uri else uri


def uses_validation(job: Job) -> bool:
    return any(recipe.early_stopping for recipe in job.recipes)


def optional_columns(job: Job) -> list[str]:
    """Those of the prepared files' columns that only some workloads have, without `group`."""
    data = job.data
    present = {"weight": data.weighted, "offset": data.has_offset, "query": data.kind.by_query}
    return [name for name, there in present.items() if there]


def to_rows(features: Any, others: Mapping[str, Any]) -> Rows:
    """`others` holds `row`, `label` and the optional columns, as numbers of any type."""
    typed: dict[str, Any] = {
        name: np.array(values, np.int64 if name in ("row", "query") else np.float32)
        for name, values in others.items()
    }
    weight = typed.pop("weight", None)
    return Rows(np.ascontiguousarray(features, np.float32), weight=weight, **typed)


def by_group(job: Job) -> dict[int | None, list[ModelSpec]]:
    """The models that are trained on the rows of each group."""
    units = defaultdict(list)
    for unit in job.units():
        units[unit.group].append(unit)
    return units


def train(job: Job, unit: ModelSpec, rows: Rows, valid: Any, threads: int) -> None:
    """Train one model on rows that a shuffle brought here, and leave it in staging."""
    stats = steps.WorkerStats()
    # In the prepared order, on which bins and row sampling depend.
    order = np.lexsort([rows.row] if rows.query is None else [rows.row, rows.query])
    is_valid = np.asarray(valid, bool)[order]
    model = steps.fit_serial(
        job, unit, rows.take(order[~is_valid]), rows.take(order[is_valid]), threads, stats
    )
    outputs.put_models(job, unit.number, [(unit.number, model.dump())])
    counts = {"rows": stats.rows, "trees": model.trees, "phases": stats.phases}
    Staging(job.staging).put(f"counts/{unit.number}", json.dumps(counts).encode())


def report(job: Job, setup: dict[str, str], caveats: list[str]) -> FitReport:
    """Add up what `train` counted."""
    staging = Staging(job.staging)
    counts = {
        int(name.removeprefix("counts/")): json.loads(staging.get(name))
        for name in staging.names("counts")
    }
    return FitReport(
        rows=sum(count["rows"] for count in counts.values()),
        trees={number: count["trees"] for number, count in counts.items()},
        phases=counts[0]["phases"] if len(counts) == 1 else {},
        setup=setup,
        caveats=caveats,
    )
