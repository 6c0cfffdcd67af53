"""Made-up results, shaped like real ones. No figure here was measured."""

import math
import random
from datetime import UTC, datetime
from itertools import product

from boostbench.reports.results import (
    Cell,
    Curves,
    Git,
    Hardware,
    ModelScore,
    Noise,
    Parity,
    Results,
    RowCounts,
    Sample,
    Start,
    WorkloadRecord,
)

AWKWARD = ["<script>alert(1)</script>", "=1+1", "a|b", "$x_1$"]
ENGINES = ["local", "beam", "spark", "beam-rows", "spark-ml"]
LIBRARIES = ["xgboost", "lightgbm"]
# Seconds of start-up, seconds for each job, and a factor on the time for each row.
COSTS = {
    "local": (1.9, 0.05, 1.0),
    "beam": (6.1, 0.9, 0.9),
    "spark": (7.4, 0.4, 0.9),
    "beam-rows": (3.8, 1.5, 4.2),
    "spark-ml": (8.0, 6.5, 1.7),
}
SHARES = {"read": 0.06, "bin": 0.17, "boost": 0.62, "save": 0.01}


def sample(total, round=None, **fields):
    fit = 0.9 * total
    phases = {phase: share * fit for phase, share in SHARES.items()}
    made = {"fit": fit, "predict": total - fit, "cpu": 1.7 * total, "phases": phases}
    return Sample(total=total, round=round, **made | fields)


def cell(engine="local", times=(3.0, 3.1, 2.9), *, verdict="identical", **fields):
    """An `ok` cell with these warm times. Any field of `Cell` can be given."""
    regression = "rmse" in fields.get("metrics", {}) and "auc" not in fields["metrics"]
    gap = {"equivalent": 0.0004, "unverified": 0.0004, "different": 0.03}.get(verdict, 0.0)
    made = {
        "workload": "late",
        "library": "xgboost",
        "workers": 2,
        "status": "ok",
        "rows": RowCounts(train=261_877, test=65_469),
        "metrics": {"auc": 0.7716 - gap, "logloss": 0.4571, "rmse": 0.3843},
        "parity": verdict and Parity(verdict=verdict, max_abs_diff=9 * gap, distance=gap, gap=gap),
        "startup": COSTS.get(engine, COSTS["beam"])[0],
        "peak_memory": 400_000_000 + 130_000_000 * len(engine),
        "cold": sample(1.3 * times[0]) if times else None,
        "samples": [sample(total, round) for round, total in enumerate(times)],
        "batch": 0,
        "trees": 100,
        "params": {"max_depth": 6, "eta": 0.1, "tree_method": "hist"},
        "roc": [] if regression else [(x / 100, (x / 100) ** 0.296) for x in range(101)],
        "residuals": [-22 * math.log((p + 0.5) / (100.5 - p)) for p in range(100, -1, -1)]
        if regression
        else [],
    }
    return Cell(engine=engine, **made | fields)


def replicates(score, error, seed=0):
    """Leave-one-block-out scores with this standard error. Equal seeds err on the same rows."""
    signs = [1, -1] * 10
    random.Random(seed).shuffle(signs)
    return [score + sign * error / math.sqrt(19) for sign in signs]


def failed(engine="spark", status="failed", reason="Rank 1 was killed by SIGKILL.", **fields):
    made = {"workload": "late", "library": "xgboost", "workers": 2}
    return Cell(engine=engine, status=status, reason=reason, **made | fields)


def results(*cells, **fields):
    """A finished run of these cells. A workload is a regression if it has an RMSE and no AUC."""
    scored = {c.workload for c in cells if "rmse" in c.metrics and "auc" not in c.metrics}
    workloads = [
        WorkloadRecord(
            name=name,
            size=size,
            task="regression" if name in scored else "binary",
            target="arr_delay" if name in scored else "late",
            metric="rmse" if name in scored else "auc",
            higher_is_better=name not in scored,
            fingerprint=f"{name}-{size or 'all'}",
            features=["month", "hour", "distance", "carrier", "dest"],
            categorical=["carrier", "dest"],
            classes=[] if name in scored else ["no", "yes"],
        )
        for name, size in dict.fromkeys((c.workload, c.size) for c in cells)
    ]
    made = {
        "id": "made-up",
        "name": "flights",
        "started": datetime(2026, 3, 2, 9, 30, tzinfo=UTC),
        "finished": datetime(2026, 3, 2, 9, 33, tzinfo=UTC),
        "command": "boostbench run flights",
        "suite": {"repeats": 3, "workloads": {w.name: {"data": "flights"} for w in workloads}},
        "versions": {"python": "3.11.9", "xgboost": "3.2.0", "lightgbm": "4.7.0"},
        "hardware": Hardware(cpu="Made-up CPU", cores=8, memory=16 * 10**9, system="Linux"),
        "git": Git(commit="0123abc" * 5 + "01234", branch="main"),
        "workloads": workloads,
    }
    return Results(cells=list(cells), **made | fields)


def suite(workloads=("late", "delay"), engines=ENGINES[:3], workers=(2,), sizes=(None,), seed=0):
    """Every combination, with noise: 12 cells by default. Every second workload is a regression."""
    noise = random.Random(seed)
    cells = []
    for (n, name), size, library, engine, count in product(
        enumerate(workloads), sizes, LIBRARIES, engines, workers
    ):
        rows = size or 327_346
        _, fixed, factor = COSTS.get(engine, COSTS["beam"])
        work = rows * 1.5e-5 * (0.7 if library == "lightgbm" else 1) / count**0.85
        times = [(fixed + factor * work) * noise.gauss(1, 0.015) for _ in range(3)]
        where = {"workload": name, "size": size, "library": library, "workers": count}
        where["rows"] = RowCounts(train=rows - rows // 5, test=rows // 5)
        if n % 2:
            where["metrics"] = {"rmse": 40.12 + len(library) / 10, "mae": 24.3}
        verdict = "equivalent" if engine == "spark-ml" else "identical"
        made = cell(engine, times, verdict=verdict, **where)
        made.restarts = [Start(startup=made.startup, first=1.3 * time) for time in times[1:]]
        error = 0.002 if library == "xgboost" else 0.0025
        made.jackknife = {m: replicates(s, error * s) for m, s in made.metrics.items()}
        cells.append(made)
    return results(*cells)


def large():
    """200 cells: two workloads at five sizes, on five engines with two worker counts."""
    sizes = (30_000, 100_000, 300_000, 1_000_000, 3_000_000)
    return suite(engines=ENGINES, workers=(2, 4), sizes=sizes)


def many_models(names, engine="local", **fields):
    """A regression cell with one model for each name, and learning curves."""
    noise = random.Random(0)
    models = [
        ModelScore(
            name=name,
            rows=RowCounts(train=noise.randrange(200, 9000), test=noise.randrange(20, 900)),
            metrics={"rmse": noise.lognormvariate(3.6, 0.25)},
        )
        for name in names
    ]
    train, test = ([floor + 9 * 0.96**n for n in range(100)] for floor in (36.0, 40.1))
    made = {"metrics": {"rmse": 40.25}, "curves": Curves(metric="rmse", train=train, test=test)}
    return cell(engine, models=models, **made | fields)


def troubled(folder):
    """A run with every status, a different model, prices, a log and awkward names."""
    groups = [*AWKWARD, *(f"store {n}" for n in range(60))]
    made = results(
        cell("local", price=0.4),
        cell("beam", (1.0, 1.1, 1.0), verdict="different", price=1.2),
        failed("spark", log="logs/spark.log"),
        cell("spark-ml", (9.0, 9.2, 8.9), verdict="equivalent", caveats=["It makes its own bins."]),
        failed("beam-rows", "timeout", "No sample came in 600 s."),
        failed("spark-ml", "unavailable", f"No jar at /{'very-long/' * 20}.", library="lightgbm"),
        failed("beam-rows", "unsupported", "The table is over 2 GB.", library="lightgbm"),
        failed("local", "pending", None, library="lightgbm"),
        many_models(groups, "local", workload=AWKWARD[0]),
        many_models(groups, "spark", workload=AWKWARD[0], times=(2.0, 2.1, 2.1)),
        folder=folder,
        finished=None,
    )
    made.cells[3].parity.noise = Noise(distance=0.002, gap=0.001, refits=5)
    (folder / "logs").mkdir(parents=True, exist_ok=True)
    lines = [*(f"line {n} {'x' * 200}" for n in range(500)), "\x1b[31mMemoryError: <b>rank 1</b>"]
    (folder / "logs/spark.log").write_text("\n".join(lines))
    return made
