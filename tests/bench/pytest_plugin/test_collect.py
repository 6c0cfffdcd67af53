"""The plugin in a user's repository, driven as they would drive it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from boostbench.reports.results import Results

SUITE = """
engines = ["local", "twin", "broken"]
workers = [1]
repeats = 2

[engine.twin]
type = "local"

[engine.broken]
class = "mine:Broken"

[workloads.cancer]
data = "breast-cancer"
target = "malignant"
params = { rounds = 5 }
"""
ENGINE = """
class Broken:
    def fit(self, job):
        raise RuntimeError("out of ideas")

    def predict(self, job, model):
        pass
"""


@pytest.fixture(autouse=True)
def repository(monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    Path("pytest.ini").touch()
    Path("bench_mine.toml").write_text(SUITE)
    Path("mine.py").write_text(ENGINE)
    Path("test_plain.py").write_text("def test_plain(): pass")


def run(*arguments):
    command = [sys.executable, "-Pm", "pytest", "-q", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def collected(*arguments):
    code, output = run("--benchmark", "--collect-only", *arguments)
    assert code == 0, output
    return [line for line in output.splitlines() if "::" in line]


def latest():
    return Results.load(max(Path("boostbench-results").iterdir()))


def test_without_the_flag_nothing_runs_and_nothing_heavy_is_imported():
    Path("test_plain.py").write_text(
        "import sys\n"
        "def test_light():\n"
        "    ours = {name for name in sys.modules if name.startswith('boostbench')}\n"
        "    plugin = 'boostbench.pytest_plugin'\n"
        "    assert ours == {'boostbench', plugin, f'{plugin}.options'}\n"
    )
    code, output = run()
    assert (code, "1 passed" in output) == (0, True), output


def test_the_benchmarks_are_the_harnesss_samples():
    chosen = "xgboost and not local"
    code, output = run(
        "--benchmark", "-k", chosen, "--benchmark-json=out.json", "--benchmark-save=a"
    )

    assert code == 1, output
    assert "1 failed, 1 passed" in output
    assert "FAILED bench_mine.toml::cancer-xgboost-broken-1 - failed: " in output
    assert "out of ideas" in output
    assert "arning" not in output
    reference, twin, _ = latest().cells
    assert (reference.engine, reference.status) == ("local", "ok")
    (benchmark,) = json.loads(Path("out.json").read_text())["benchmarks"]
    assert benchmark["name"] == "cancer-xgboost-twin-1"
    assert benchmark["stats"]["data"] == [sample.total for sample in twin.samples]
    assert benchmark["extra_info"]["metrics"] == twin.metrics
    assert benchmark["extra_info"]["parity"]["verdict"] == "identical"
    assert benchmark["extra_info"]["mlflow_run_id"] == twin.mlflow_run_id is not None


@pytest.mark.slow
def test_a_baseline_fails_the_cells_that_got_worse_or_that_it_lacks():
    code, output = run(
        "--benchmark", "-k", "not broken", "--benchmark-save=a", "--benchmark-baseline=branch:main"
    )
    assert code == 1
    assert "4 failed" in output
    assert "The baseline is missing" in output

    base = latest()
    base.hardware.cpu = "Another, so that noise in time cannot fail this test"
    base.cells[1].metrics["auc"] += 0.01
    del base.cells[3]
    base.save()
    options = f"--benchmark-baseline={base.folder}", "--benchmark-compare"
    code, output = run("--benchmark", "-k", "twin or (lightgbm and local)", *options)
    assert code == 1
    assert "cancer-xgboost-twin-1 - Worse than the baseline in quality." in output
    assert "cancer-lightgbm-twin-1 - No verdict. The base run lacks this cell." in output
    assert "2 failed, 1 passed" in output
    assert "cancer-lightgbm-local-1 (0001_a)" in output


IMPROVING = """
import os
import xgboost

class Mine:
    def fit(self, job):
        rows = job.read("train")
        rounds = int(os.environ["ROUNDS"])
        return xgboost.train(job.params, xgboost.QuantileDMatrix(rows.features, rows.label), rounds)

    def predict(self, job, model):
        return model.inplace_predict(job.read("test").features)
"""


@pytest.mark.slow
def test_with_a_baseline_an_engine_may_improve_on_the_reference(monkeypatch):
    Path("mine.py").write_text(IMPROVING)
    Path("bench_mine.toml").write_text(
        'engines = ["mine"]\nlibraries = ["xgboost"]\nworkers = [1]\nrepeats = 1\n'
        'engine.mine.class = "mine:Mine"\n'
        '[workloads.made]\ndata = "synthetic"\ntarget = "label"\nsynthetic.rows = 5_000\n'
        "params = { rounds = 4, max_depth = 2 }\n"
    )
    monkeypatch.setenv("ROUNDS", "4")
    code, output = run("--benchmark")
    assert code == 0, output
    base = latest()
    base.hardware.cpu = "Another, so that noise in time cannot fail this test"
    base.save()
    for rounds, expected, finding in [("60", 0, "The model changed"), ("1", 1, "Parity is worse")]:
        monkeypatch.setenv("ROUNDS", rounds)
        code, output = run("--benchmark", f"--benchmark-baseline={base.folder}")
        assert (code, finding in output) == (expected, True), output


@pytest.mark.slow
def test_suites_are_found_or_named():
    assert collected("-k", "lightgbm and twin") == ["bench_mine.toml::cancer-lightgbm-twin-1"]
    assert collected("--benchmark-suite=quick", "-k", "xgboost and spark") == [
        "quick::quick-xgboost-spark-2"
    ]
    Path("bench_mine.toml").unlink()
    assert run("--benchmark")[0] == pytest.ExitCode.USAGE_ERROR
    assert len(collected("-o", "benchmark_suites=flights")) == 12


@pytest.mark.parametrize(
    ("typo", "hint"),
    [(("repeats", "repeets"), "repeats"), (("malignant", "malignnat"), "malignant")],
)
def test_a_mistake_in_a_suite_is_named_before_anything_runs(typo, hint):
    Path("bench_mine.toml").write_text(SUITE.replace(*typo))
    code, output = run("--benchmark")
    assert code == 2
    assert f'Did you mean "{hint}"?' in output
    assert not Path("boostbench-results").exists()


def test_xdist_is_refused():
    # The option as pytest-xdist declares it, for where that plugin is not installed.
    Path("conftest.py").write_text(
        "def pytest_addoption(parser, pluginmanager):\n"
        "    if not pluginmanager.has_plugin('xdist'):\n"
        "        parser.addoption('--numprocesses', type=int)\n"
    )
    code, output = run("--benchmark", "--numprocesses=2")
    assert code == pytest.ExitCode.USAGE_ERROR
    assert "cannot run under pytest-xdist: cells that share the cores" in output
