"""What the two stock recipes share: they get rows from their engine, as records or frames."""

import json
from collections import defaultdict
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


def by_group(job: Job) -> dict[int | None, list[ModelSpec]]:
    """The models that are trained on the rows of each group."""
    units = defaultdict(list)
    for unit in job.units():
        units[unit.group].append(unit)
    return units


def train(job: Job, unit: ModelSpec, rows: Rows, valid: Any, threads: int) -> None:
    """Train one model on rows that a shuffle brought here, and leave it in staging."""
    stats = steps.WorkerStats()
    # In the source's order, on which bins and row sampling depend.
    order = np.argsort(rows.row, kind="stable")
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
