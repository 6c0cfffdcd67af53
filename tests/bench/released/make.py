"""Make an archive of what a release writes: output folders and an MLflow store.

    python make.py RELEASE/.venv/bin/boostbench NAME.tar.xz

An archive is made once for each release, and never made again by a later one.
"""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from contextlib import chdir, closing
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = "/project"
"""Stands for the folder that the runs were made in."""
KEPT = ["suite.toml", "table.parquet", "out", "paired", "mlflow.db", "mlruns"]
SUITE = """
engines = ["local", "beam"]
workers = [2]
repeats = 2

[engine.beam]
price = 2.5

[workloads.binary]
data = "table.parquet"
target = "churned"
features = ["amount", "city", "day", "account"]
weight = "weight"
params = { rounds = 4, max_depth = 3 }
curves = true

[workloads.multiclass]
data = "table.parquet"
target = "plan"
features = ["amount", "city"]
params = { rounds = 3, max_depth = 2 }

[workloads.many]
data = "table.parquet"
target = "sales"
features = ["amount", "day"]
group_by = "store"
params = { rounds = 3 }
grid = { max_depth = [1, 2] }
"""


def table(rows=600):
    random = np.random.default_rng(0)
    amount, city = random.normal(size=rows).round(2), random.integers(4, size=rows)
    day, account = random.integers(365, size=rows), random.integers(1000, size=rows)
    store = random.integers(2, size=rows)
    risk = amount + 2 * (city % 2) + day / 100 + account / 300 + random.normal(0, 0.3, rows)
    return pd.DataFrame(
        {
            "amount": np.where(random.random(rows) < 0.05, np.nan, amount),
            "city": np.take(["Oslo", "São Paulo", "Lima", "Pune"], city),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, unit="D"),
            # Too large for float32 to tell neighbours apart.
            "account": 10**10 + account,
            "store": np.take(["north", "south"], store),
            "weight": random.uniform(0.5, 3, rows).round(1),
            "churned": np.where(risk > np.median(risk), "yes", "no"),
            "plan": np.take(["basic", "plus", "pro"], np.digitize(amount + city % 2, [0, 1])),
            "sales": (10 * store + 3 * amount + day / 50).round(2),
        }
    )


def write(program):
    def call(*command, store="mlflow.db"):
        names = {"LOGNAME": "user", "MLFLOW_TRACKING_URI": f"sqlite:///{store}"}
        subprocess.run(command, env=os.environ | names, check=True)

    table().to_parquet("table.parquet")
    Path("suite.toml").write_text(SUITE)
    call("git", "init", "--initial-branch=main")
    call("git", "add", "--all")
    call("git", "-c", "user.name=user", "-c", "user.email=user@example.invalid", "commit", "-mAdd")
    call(program, "run", "suite.toml", "--out=out", store="discarded.db")
    shutil.rmtree("mlruns")
    options = ["--engines=local", "--libraries=lightgbm", "--only=quality,parity", "--out=paired"]
    call(program, "compare", "--run=suite.toml", "current", "current", *options)
    # Before logging, since MLflow's runs are found again by a hash of each cell.
    for record in Path().glob("**/results.json"):
        text = record.read_text().replace(str(Path.cwd()), ROOT)
        record.write_text(re.sub(r'"host": "[^"]*"', '"host": "host"', text))
    call(program, "report", "out")
    for folder in [*Path().glob("**/logs"), Path("out/report-figures")]:
        shutil.rmtree(folder)
    call(program, "log", "out")
    move_store(Path("mlflow.db"), str(Path.cwd()), ROOT)


def move_store(file, old, new):
    with closing(sqlite3.connect(file, isolation_level=None)) as store:
        for name, column in ("experiments", "artifact_location"), ("runs", "artifact_uri"):
            store.execute(f"UPDATE {name} SET {column} = replace({column}, ?, ?)", (old, new))
        store.execute("VACUUM")


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


if __name__ == "__main__":
    program, target = (Path(argument).absolute() for argument in sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write(program)
        with tarfile.open(target, "w:xz") as archive:
            for name in KEPT:
                archive.add(name, filter=anonymous)
