import runpy
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from boostbench import api
from boostbench.conformance import tables
from boostbench.engines.libraries import library, trees
from boostbench.engines.worker import steps
from boostbench.scoring.model_checks import ModelChecks, Pair
from boostbench.suite import workload
from tests.support.paths import CHECKOUT
from tests.support.ranks import job_for

BENCHMARKS = CHECKOUT / "benchmarks"
Variant = runpy.run_path(str(BENCHMARKS / "parity_variants.py"))["Variant"]
LIBRARIES = ["xgboost", "lightgbm"]


def job_of(name, scale=1.0, **params):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(3_000, 4)), columns=list("abcd"))
    table["y"] = np.exp((table.sum(axis=1) + random.normal(size=3_000)) / 3) * scale
    table["d"] = np.where(table["d"] > 1, "high", np.where(table["d"] > 0, "middle", "low"))
    table["w"] = random.uniform(0.1, 1.9, 3_000)
    params = {"rounds": 20, "max_depth": 4} | params
    suite = api.resolve(None, data=table, target="y", weight="w", libraries=name, params=params)
    return workload.prepare_workload(suite, "table", None).outline


def content(job, **options):
    return library(job.library).adopt(Variant(**options).fit(job)).dump()


def evidence(job, **options):
    both = (trees.read(job.library, content(job, **how), job.params) for how in (options, {}))
    return ModelChecks(job).evidence([Pair(job.units()[0], *both)])


@pytest.fixture(scope="module", params=[(n, s) for n in LIBRARIES for s in (1.0, 0.8)], ids=str)
def job(request):
    return job_of(request.param[0], subsample=request.param[1])


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"row_share": 0.8}, "other rows or weights"),
        ({"zeroed": 2}, 'never splits on "c"'),
        ({"weights": False}, "as if there were no weights"),
        ({"categories": False}, 'treats "d" as numbers'),
        ({"rate_factor": 2}, "learning rate is 0.2, and the reference's 0.1"),
        ({"levels": -1}, "at most 3 levels, and the reference's 4"),
        ({"levels": 1}, "at most 5 levels"),
        ({"ruined": 0}, "does not fit the training labels"),
    ],
)
def test_a_mistake_is_read_from_the_model(job, mistake, words):
    [fault] = evidence(job, **mistake).faults.values()
    assert words in fault


@pytest.mark.parametrize("honest", [{"bin_share": 0.3}, {"seed": 1}, {"shuffle": True}])
def test_other_bins_seeds_and_row_orders_leave_no_fault_or_doubt(job, honest):
    found = evidence(job, **honest)
    assert (found.faults, found.doubt) == ({}, None)


@pytest.mark.parametrize(
    "params",
    [
        {"scale": 1e6},
        {"l1": 2, "l2": 30},
        {"objective": "tweedie"},
        {"objective": "poisson"},
        {"monotone": {"a": -1}},
        {"rounds": 1, "max_depth": 1},
    ],
    ids=str,
)
@pytest.mark.parametrize("name", LIBRARIES)
def test_the_learning_rate_is_read_whatever_the_other_parameters(name, params):
    job = job_of(name, learning_rate=0.037, **params)
    assert trees.read(name, content(job), job.params).learning_rate == 0.037


def test_leaves_refitted_to_quantiles_show_no_rate_in_xgboost():
    found = evidence(job_of("xgboost", objective="quantile"), bin_share=0.5)
    assert (found.faults, found.doubt) == ({}, "Its learning rate cannot be read from its model.")


def test_a_model_that_did_not_make_the_predictions_is_no_evidence(job):
    engine, checks, [unit] = Variant(), ModelChecks(job), job.units()
    prediction = engine.predict(job, engine.fit(job))
    assert checks.model(content(job), unit, prediction) is not None
    assert checks.model(content(job, round_share=0.7), unit, prediction) is None


@pytest.mark.parametrize("name", LIBRARIES)
def test_ignored_queries_query_weights_and_offsets_are_read_from_the_model(name):
    def faults(job, **wrong):
        [unit], rows = job.units(), job.read("train")
        models = (
            steps.fit_serial(job, unit, given, given, 1, steps.WorkerStats()).dump()
            for given in (replace(rows, **wrong), rows)
        )
        pair = Pair(unit, *(trees.read(name, model, job.params) for model in models))
        return " ".join(ModelChecks(job).evidence([pair]).faults.values())

    params, table = {"rounds": 6, "max_depth": 4}, tables.searches()
    table["w"] = 0.2 + table["search"] % 5 * 0.4
    ranking = job_for(table, name, target="grade", query="search", weight="w", params=params)
    assert not faults(ranking)
    assert "as if there were no weights" in faults(ranking, weight=None)
    halves = np.arange(ranking.data.parts["train"].rows) // 8
    assert "sum of hessians" in faults(ranking, query=halves)
    params["objective"] = "poisson"
    counts = job_for(tables.policies(), name, target="claims", offset="log_exposure", params=params)
    assert "started from another score" in faults(counts, offset=None)


@pytest.mark.slow
def test_the_benchmark_reaches_its_figures_on_small_tables():
    command = [sys.executable, BENCHMARKS / "parity.py", "amounts-2k", "classes-6k"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    honest, mistakes = ([int(word) for word in line.split()[-3::2]] for line in lines[-2:])
    assert honest[0] >= 0.98 * honest[1]
    assert mistakes[0] <= 0.02 * mistakes[1]
