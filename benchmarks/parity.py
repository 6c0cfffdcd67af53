"""How often parity passes an honest variant, and how often a mistake.

python benchmarks/parity.py [--seed N] [--stock] [TABLE ...]
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from boostbench.datasets.prepare import cache_table, prepare
from boostbench.datasets.spec import DataSpec
from boostbench.measure.scheduler import ParityScheduler
from boostbench.reports.results import Cell
from boostbench.suite import plan, schema
from boostbench.suite import workload as work

TABLES: dict[str, dict[str, Any]] = {
    "cancer-569": {"data": "breast-cancer", "target": "malignant"},
    "amounts-2k": {"task": "regression", "synthetic": {"rows": 2_000, "features": 10}},
    "classes-6k": {
        "task": "multiclass",
        "synthetic": {"rows": 6_000, "features": 12, "categorical": 3, "missing": 0.05},
    },
    "wide-10k": {"synthetic": {"rows": 10_000, "features": 100, "sparsity": 0.5}},
    "late-30k": {"data": "flights", "target": "late", "rows": 30_000},
    "delay-300k": {"data": "flights", "target": "arr_delay", "rows": 300_000},
}
SAMPLED = {"subsample": 0.8, "colsample_bytree": 0.8}
SETTINGS: dict[str, dict[str, Any]] = {
    "plain": {"drop": ["w", "g"]},
    "weighted": {"drop": ["g"], "weight": "w"},
    "sampled": {"drop": ["g"], "weight": "w", "params": SAMPLED},
    "groups": {"drop": ["w"], "group_by": ["g"], "params": SAMPLED},
}


def honest(seed: int) -> dict[str, dict[str, Any]]:
    return {
        "bins from all rows": variant(),
        "bins from half": variant(bin_share=0.5, seed=seed + 100),
        "another seed": variant(seed=seed + 200),
        "rows shuffled": variant(shuffle=True, seed=seed + 300),
        "2 shards": {"type": "beam"},
        "3 shards": {"type": "beam"},
    }


def mistakes(seed: int) -> dict[str, dict[str, Any]]:
    return {
        "20% of rows dropped": variant(row_share=0.8),
        "a used column zeroed": variant(zeroed=seed + 2),
        "weights ignored": variant(weights=False),
        "30% fewer rounds": variant(round_share=0.7),
        "twice the learning rate": variant(rate_factor=2),
        "one level less": variant(levels=-1),
        "one group ruined": variant(ruined=3),
    }


def variant(**options: Any) -> dict[str, Any]:
    return {"class": "parity_variants:Variant", "options": options}


def applies(engine: str, setting: str) -> bool:
    if engine == "one group ruined":
        return setting == "groups"
    return engine != "weights ignored" or "weight" in SETTINGS[setting]


def workload(table: str, seed: int) -> dict[str, Any]:
    """The table with two more columns: weights with a mean of 1, and four unequal groups."""
    keys = {"data": "synthetic", "target": "label", "split": {"test": 0}} | TABLES[table]
    if "synthetic" in keys:
        keys["synthetic"] = keys["synthetic"] | {"seed": seed}
    rows = keys.pop("rows", None)
    data = prepare(DataSpec.model_validate(keys), rows)
    frame, random = pd.read_parquet(data.parts["train"].files), np.random.default_rng(seed)
    weight = random.lognormal(0, 0.5, len(frame))
    frame["w"] = weight / weight.mean()
    frame["g"] = random.choice(list("abcd"), len(frame), p=[0.4, 0.3, 0.2, 0.1])
    return {
        "data": cache_table(frame.drop(columns="row")),
        "target": "label",
        "task": data.task,
        "categorical": [data.columns[index] for index in data.categorical],
        "split": {"seed": seed},
    }


def judged(
    keys: dict[str, Any], library: str, engines: dict[str, Any], scheduler: ParityScheduler
) -> Iterator[Cell]:
    """Run one workload on `local` and the engines. Their processes serve the next one too."""
    table = {"engines": list(engines), "engine": engines, "workloads": {"w": keys}}
    here = Path(__file__).absolute().parent
    built = schema.build(table, name="parity", source="parity", folder=here, libraries=[library])
    prepared, cells = work.prepare_workload(built, "w", None), plan.cells(built)
    for cell in cells:
        cell.workers = {"local": 1, "3 shards": 3}.get(cell.engine, cell.workers)
    with TemporaryDirectory() as folder:
        for cell in scheduler.check(cells, prepared, built, Path(folder)):
            if cell.reason:
                raise RuntimeError(f"{cell.engine}: {cell.reason}")
            yield cell


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES), metavar="TABLE")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--stock", action="store_true", help="Add spark-ml as an honest variant.")
    options = parser.parse_args()
    right, wrong = honest(options.seed), mistakes(options.seed)
    counts: dict[str, Counter[str]] = {}
    for library in ("xgboost", "lightgbm"):
        with closing(ParityScheduler()) as scheduler:
            for table in options.tables:
                keys = workload(table, options.seed)
                for setting, more in SETTINGS.items():
                    engines = {k: v for k, v in (right | wrong).items() if applies(k, setting)}
                    if options.stock and setting != "groups":
                        engines["spark-ml"] = {"type": "spark-ml"}
                    more = more | {"params": more.get("params", {}) | {"rounds": 50}}
                    for cell in judged(keys | more, library, engines, scheduler):
                        engine, parity = cell.engine, cell.parity
                        if engine != "local" and parity:
                            counts.setdefault(engine, Counter())[parity.verdict] += 1
                            where = f"{table}, {setting}, {library}, {engine}"
                            print(f"{where}: {parity.verdict}. {parity.reason or ''}", flush=True)
    verdicts = ["identical", "equivalent", "unverified", "different"]
    summary = pd.DataFrame(counts, verdicts).T.fillna(0).astype(int)
    is_wrong = summary.index.isin(list(wrong))
    print(summary[~is_wrong], summary[is_wrong], sep="\n\n")
    passed, missed = summary[~is_wrong].sum(), summary[is_wrong].sum()
    print(f"\nHonest variants that pass: {passed[verdicts[:2]].sum()} of {passed.sum()}")
    print(f"Mistakes called equivalent: {missed['equivalent']} of {missed.sum()}")


if __name__ == "__main__":
    main()
