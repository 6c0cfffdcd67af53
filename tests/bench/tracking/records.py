"""Results to log, made without running anything."""

import uuid
from datetime import UTC, datetime, timedelta

from boostbench.reports.results import Cell, Git, Hardware, Parity, Results, Rows, Sample, Workload

START = datetime(2026, 1, 1, tzinfo=UTC)


def cell(engine="local", seconds=2.0, auc=0.9, **changes):
    samples = [Sample(total=t, fit=t - 0.25, predict=0.25) for t in (seconds, seconds * 1.01)]
    fields = {
        "workload": "late",
        "library": "xgboost",
        "engine": engine,
        "workers": 2,
        "status": "ok",
        "rows": Rows(train=800, test=200),
        "metrics": {"auc": auc},
        "parity": Parity(verdict="identical", max_abs_diff=0),
        "startup": 1.5,
        "peak_memory": 300_000_000,
        "cold": Sample(total=4, fit=3, predict=1),
        "samples": samples,
        "params": {"max_depth": 6},
    }
    return Cell(**fields | changes)


def record(folder=None, cells=None, hour=0, branch="main", **changes):
    cells = cells or [cell(), cell("spark", 3.0)]
    fields = {
        "id": uuid.uuid4().hex,
        "name": "nightly",
        "started": START + timedelta(hours=hour),
        "finished": START + timedelta(hours=hour, minutes=3),
        "suite": {"repeats": 2, "workloads": {"late": {"data": "flights"}}},
        "versions": {"xgboost": "3.2.0"},
        "hardware": Hardware(cpu="Test CPU", cores=2, memory=8_000_000_000, system="Linux"),
        "git": Git(commit=f"{hour:07d}".ljust(40, "a"), branch=branch),
        "workloads": [
            Workload(name=name, task="binary", metric="auc", higher_is_better=True)
            for name in dict.fromkeys(each.workload for each in cells)
        ],
        "cells": cells,
        "folder": folder,
    }
    results = Results(**fields | changes)
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "report.html").write_text("<p>report</p>")
        results.save()
    return results
