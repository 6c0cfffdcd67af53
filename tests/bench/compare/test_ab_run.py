"""`compare --run`, with real engine processes."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from boostbench.cli import app
from boostbench.errors import InputError
from boostbench.reports.results import Results
from tests.bench.compare.repository import commit, git

SUITE = """
engines = ["mine"]
libraries = ["lightgbm"]
workers = [1]
reference = "mine"

[engine.mine]
class = "mine.engine:Engine"

[workloads.small]
data = "synthetic"
target = "label"
synthetic = { rows = 2000, features = 5 }
"""
ENGINE = """
import os, time
import numpy as np

class Engine:
    def fit(self, job):
        with open({diary!r}, "a") as diary:
            print({name!r}, os.getpid(), file=diary)
        time.sleep({pause})
        rows = job.read("train")
        return np.linalg.lstsq(rows.features[:, :{columns}], rows.label - 0.5, rcond=None)[0]

    def predict(self, job, model):
        return 1 / (1 + np.exp(-job.read("test").features[:, :{columns}] @ model))
"""


def commit_engine(name, pause=0.0, columns=5):
    diary = str(Path("diary").absolute())
    engine = ENGINE.format(diary=diary, name=name, pause=pause, columns=columns)
    commit({"suite.toml": SUITE, "mine/engine.py": engine, ".gitignore": "diary\nout*\n*.pyc"})


def compare(*arguments):
    result = CliRunner().invoke(
        app, ["compare", *arguments, "--format=json"], catch_exceptions=False
    )
    return result.exit_code, json.loads(result.stdout)


def test_a_commit_that_lowers_the_auc_is_caught():
    commit_engine("base")
    commit_engine("new", columns=1)
    code, record = compare("--run=suite.toml", "HEAD~1", "main", "--budget=0", "--out=out")
    assert code == 1
    assert record["cells"][0]["changes"]["quality"]["verdict"] == "worse"
    commits = [git("rev-parse", ref)[:12] for ref in ("HEAD~1", "HEAD")]
    assert [[d["base"], d["new"]] for d in record["differences"]] == [commits]
    assert compare("out/base", "out/new")[1]["cells"] == record["cells"]
    assert not git("status", "--porcelain")
    with pytest.raises(InputError, match="holds a run already"):
        compare("--run=suite.toml", "HEAD~1", "main", "--out=out")


def test_the_sides_alternate_in_fresh_processes_until_the_verdict_is_clear():
    commit_engine("base")
    commit_engine("new", pause=0.3)
    code, record = compare("--run=suite.toml", "HEAD~1", "current", "--out=out")
    assert code == 1
    assert record["cells"][0]["changes"]["time"]["verdict"] == "worse"
    fits = [line.split() for line in Path("diary").read_text().splitlines()]
    turns = len(Results.load(Path("out/new")).cells[0].peaks)
    assert 3 <= turns < 12
    # Each process's first fit, in the order of the turns.
    firsts = list({pid: side for side, pid in fits}.values())
    assert firsts[:6] == ["base", "new", "new", "base", "base", "new"]
    base, new = (Results.load(Path("out", side)).cells[0].samples for side in ("base", "new"))
    assert [sample.round for sample in base] == [sample.round for sample in new]
    assert len({pid for _, pid in fits}) == 2 * turns


def test_a_side_that_breaks_gives_no_verdict_and_names_the_cause():
    commit_engine("base")
    Path("mine/engine.py").write_text("raise RuntimeError('not today')")
    code, record = compare("--run=suite.toml", "HEAD", ".", "--out=out")
    assert code == 3
    assert record["cells"][0]["problem"] == 'Its status in the new run is "failed": not today'


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--run=suite.toml", "mian", "current"], "not a git ref"),
        (["--run=suite.toml", ".", ".", "--budget=-1"], "--budget"),
        (["--run=suite.toml", ".", ".", "--engines=sprak"], 'Did you mean "spark"'),
        (["a", "b", "--budget=5"], "--budget needs --run"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(arguments, message):
    commit_engine("base")
    with pytest.raises(InputError, match=message):
        compare(*arguments, "--out=out")
    assert not Path("out").exists()


@pytest.mark.slow
def test_an_older_xgboost_is_compared_with_the_current_one():
    options = ["--engines=local", "--libraries=xgboost", "--budget=0", "--out=out"]
    _, record = compare("--run=quick", "xgboost==3.0.5", "current", *options)
    assert [(d["what"], d["base"]) for d in record["differences"]] == [("xgboost", "3.0.5")]
    assert Results.load(Path("out/base")).cells[0].ranks[0].versions["xgboost"] == "3.0.5"
    assert record["cells"][0]["changes"]["quality"]["verdict"] == "unchanged"
