"""Generated predictions go through the real scorer, and the gate judges what it records."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from boostbench import api
from boostbench.reports.gate.judge import compare
from boostbench.reports.pages import gate
from boostbench.reports.render import markdown
from boostbench.reports.results import BEST_POINT, Parity, Results, Thresholds
from boostbench.suite import workload as work
from tests.reports import made_up


class Bench:
    """A table whose signal is known, so that models of any quality can be made up for it."""

    def __init__(self, rows, task="binary", groups=None, **workload):
        random = np.random.default_rng(0)
        signal = random.normal(size=rows)
        y = signal + 0.3 * random.standard_t(4, size=rows)
        if task == "binary":
            y = (random.random(rows) < expit(signal)).astype(int)
        table = pd.DataFrame({"signal": signal, "y": y})
        if groups is not None:
            table["shop"], workload["group_by"] = groups, "shop"
        self.suite = api.resolve(None, data=table, target="y", split={"test": 0.5}, **workload)
        self.work = work.prepare_workload(self.suite, "table", None)
        row = self.work.outline.read("test").row
        self.signal, self.table = signal[row], table.iloc[row]

    def run(self, seed, noise=0.1, shift=0, ruined=(), **fields):
        random = np.random.default_rng(seed)
        margin = self.signal + shift + noise * random.normal(size=len(self.signal))
        if len(ruined):
            margin = np.where(self.table.shop.isin(ruined), random.normal(size=len(margin)), margin)
        prediction = expit(margin) if self.work.data.task == "binary" else margin
        scorer = self.work.scorer
        score = scorer.score(prediction)
        fields |= {"metrics": score.metrics, "jackknife": scorer.replicates(score.rows)}
        if self.work.data.groups:
            fields["models"] = scorer.each_model(prediction, {}, None)
        cell = made_up.cell(workload="table", **fields)
        cell.rows.test = len(margin)
        results = Results(cells=[cell], workloads=[self.work.record()], suite=self.suite.table())
        return Results.model_validate_json(results.model_dump_json())


def old(results):
    """As the first release stored it."""
    results = results.model_copy(deep=True)
    results.workloads[0].scoring, results.workloads[0].weighted = 0, False
    for cell in results.cells:
        cell.jackknife = {}
        for model in cell.models:
            model.errors, model.jackknife = {}, {}
    return results


def quality(base, new):
    return compare(base, new).cells[-1].changes["quality"]


def said(base, new):
    return markdown.render(gate.document(compare(base, new))).replace("\\", "")


@pytest.mark.parametrize("stored", [lambda results: results, old])
@pytest.mark.parametrize("task", ["binary", "regression"])
def test_equally_good_models_pass_and_a_bad_one_fails(task, stored):
    bench = Bench(1_000, task)
    runs = [bench.run(seed) for seed in range(12)]
    codes = [compare(stored(base), new).exit_code for base, new in product(runs, runs)]
    assert np.mean(codes) <= 0.02
    assert quality(stored(runs[0]), bench.run(1, noise=1.2)).verdict == "worse"


def test_a_small_loss_on_many_rows_fails():
    bench = Bench(100_000)
    change = quality(bench.run(0), bench.run(1, noise=0.2))
    assert change.verdict == "worse"
    assert 0.993 < change.ratio < change.interval[1] < 1


def test_a_workloads_threshold_decides_without_an_interval():
    bench = Bench(1_000)
    new, base = sorted((bench.run(n) for n in (0, 1)), key=lambda run: run.cells[0].metrics["auc"])
    assert quality(base, new).verdict == "unchanged"
    new.workloads[0].thresholds = Thresholds(quality=0)
    assert quality(base, new).verdict == "worse"


@pytest.mark.parametrize(
    ("params", "version", "verdict"),
    [({}, "1", "unchanged"), ({"eta": 1}, "1", "worse"), ({}, "2", "worse")],
)
def test_another_seed_passes_only_if_nothing_else_changed(params, version, verdict):
    bench = Bench(4_000)
    base = bench.run(0, params={"seed": 0})
    new = bench.run(1, noise=0.6, params={"seed": 1, **params})
    base.versions, new.versions = {"xgboost": "1"}, {"xgboost": version}
    assert quality(base, new).verdict == verdict


@pytest.mark.parametrize("stored", [lambda results: results, old])
@pytest.mark.parametrize(("named", "code"), [({}, 1), ({"metric": "auc"}, 0)])
def test_a_worse_log_loss_fails_unless_the_workload_names_its_metric(named, code, stored):
    bench = Bench(1_200, **named)
    base, new = stored(bench.run(0)), bench.run(0, shift=1.1)
    assert compare(base, new).exit_code == code
    assert ("Quality is worse: log loss" in said(base, new)) == bool(code)


@pytest.mark.parametrize("stored", [lambda results: results, old])
def test_one_small_ruined_group_is_named(stored):
    bench = Bench(60_000, "regression", np.where(np.arange(60_000) < 60, "small", "large"))
    large = (bench.table.shop == "large").to_numpy()
    base, new = (bench.run(0, noise=large, ruined=r) for r in ([], ["small"]))
    change = quality(stored(base), new)
    assert change.ratio < 1.002
    assert (change.verdict, change.groups) == ("worse", ["small"])
    assert "RMSE in 1 of 2 groups: small (" in said(base, new)


def test_an_outlier_does_not_hide_a_groups_loss():
    bench = Bench(2_000, "regression", np.where(np.arange(2_000) < 140, "small", "large"))
    small = (bench.table.shop == "small").to_numpy()
    bench.signal[np.flatnonzero(small)[0]] += 20
    base = bench.run(0)
    assert quality(base, bench.run(1)).groups == []
    assert quality(base, bench.run(0, noise=0.1 + small)).groups == ["small"]
    bench.signal[np.flatnonzero(small)[0]] -= 20
    assert quality(base, bench.run(0, noise=0.1 + 1.5 * small)).groups == ["small"]


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_many_small_groups_raise_no_alarm_until_they_share_a_loss(task):
    shops = np.r_[np.arange(8_000) % 500, np.full(100_000, 500)].astype(str)
    bench = Bench(len(shops), task, shops)
    small = (bench.table.shop != "500").to_numpy()
    base, other = (bench.run(seed, noise=0.2 * small) for seed in (0, 1))
    assert quality(base, other).verdict == "unchanged"
    ruined = bench.run(1, noise=0.2 * small, ruined=np.arange(250).astype(str))
    assert any("of the average group" in loss for loss in quality(base, ruined).losses)


def with_engine(bench, verdict, **model):
    results = bench.run(0, noise=0.7)
    results.cells += bench.run(0, engine="mine", kind="class", **{"noise": 0.7} | model).cells
    results.cells[1].parity = Parity(verdict=verdict, max_abs_diff=0.1)
    return results


def test_an_engine_that_improves_passes_and_is_reported_as_a_change():
    bench = Bench(1_000)
    base, new = with_engine(bench, "identical"), with_engine(bench, "different", noise=0.3)
    assert 0.02 < quality(base, new).new - quality(base, new).base < 0.05
    assert compare(base, new).verdict == "better"
    assert compare(base, new, ["parity"]).exit_code == 0
    assert "The model changed, for the better, in 1 cell." in said(base, new)
    assert compare(base, with_engine(bench, "different", noise=0.699)).exit_code == 1


def test_only_a_step_to_different_is_worse_parity():
    for before, after in product(["identical", "equivalent", "unverified", "different"], repeat=2):
        runs = [made_up.results(made_up.cell("spark")) for _ in range(2)]
        runs[0].cells[0].parity.verdict, runs[1].cells[0].parity.verdict = before, after
        assert compare(*runs).exit_code == (before != after == "different")


@pytest.mark.parametrize("fingerprint", ["same", "other"])
@pytest.mark.parametrize("fault", ["ignored the weights", "winner on the test rows"])
def test_a_baseline_that_was_scored_the_old_way_gives_no_verdict(fault, fingerprint):
    new = made_up.results(made_up.cell())
    new.workloads[0].scoring = 1
    if "weights" in fault:
        new.workloads[0].weighted, new.suite["workloads"]["late"]["weight"] = True, "w"
    else:
        new.cells[0].setup[BEST_POINT] = "rounds=1"
        new.cells[0].params = {"rounds=1": {}, "rounds=2": {}}
    base = old(new)
    base.cells[0].metrics["auc"] += 0.1
    if fingerprint == "other":
        base.workloads[0].fingerprint = "other"
    assert compare(new, new).exit_code == 0
    assert compare(base, new).exit_code == compare(new, base).exit_code == 3
    assert fault in said(base, new)


def judged_by_rmse(results):
    """As it was stored before the metric followed the objective."""
    results = results.model_copy(deep=True)
    workload, [cell] = results.workloads[0], results.cells
    del cell.metrics[workload.metric], cell.jackknife[workload.metric]
    workload.metric, workload.metric_parameter = "rmse", None
    return results


def test_a_base_without_the_objectives_metric_is_judged_by_rmse():
    bench = Bench(1_000, "regression", params={"objective": "quantile"})
    base, same = judged_by_rmse(bench.run(0)), bench.run(1)
    assert quality(base, same).verdict == "unchanged"
    assert quality(base, same).new == same.cells[0].metrics["rmse"]
    assert quality(base, bench.run(1, noise=1)).verdict == "worse"
    assert quality(bench.run(0), same).new == same.cells[0].metrics["pinball"]


def test_a_base_that_stopped_early_by_rmse_gives_no_verdict():
    bench = Bench(1_000, "regression", params={"objective": "quantile"})
    base, new = judged_by_rmse(bench.run(0, trees=40)), bench.run(1, noise=1, trees=55)
    assert quality(base, new).verdict == "unjudged"
    assert "chose its model by RMSE" in said(base, new)


def test_losses_at_two_quantiles_are_not_compared():
    base, new = (
        Bench(1_000, "regression", params={"objective": "quantile", "quantile": q}).run(0, shift=1)
        for q in (0.9, 0.5)
    )
    assert new.cells[0].metrics["pinball"] > 2 * base.cells[0].metrics["pinball"]
    assert quality(base, new).verdict == "unchanged"


def test_too_few_entities_for_an_interval_give_no_verdict():
    bench = Bench(2000)
    base, new = bench.run(0), bench.run(1, noise=1)
    assert compare(base, new).cells[0].changes["quality"].verdict == "worse"
    for results in base, new:
        results.cells[0].jackknife = {}
        results.suite["workloads"]["table"]["split"]["group"] = "customer"
    assert compare(base, new).cells[0].changes["quality"].verdict == "unjudged"
