"""Ranking against scripts that use each library directly, and on several ranks."""

import lightgbm
import numpy as np
import pytest
import xgboost

from boostbench.conformance import tables
from boostbench.engines.driver.distributed import check_distributable
from boostbench.errors import InputError, Unsupported
from tests.support.measuring import first_samples, predictions
from tests.support.ranks import job_for, predict, train, with_workers

LIBRARIES = ["xgboost", "lightgbm"]
FEATURES = list("abc")
SMALL = {"rounds": 12, "max_depth": 3}


def searches():
    """Later queries weigh more, so that each shard has another mean weight."""
    table = tables.searches().astype(dict.fromkeys(FEATURES, "float32"))
    table["search"] = table["search"].factorize()[0]
    return table.assign(w=1 + table["search"] / 16)


def job(library, weighted=False, params=SMALL, table=None, **keys):
    keys |= {"weight": "w"} if weighted else {"drop": "w"}
    table = searches() if table is None else table
    return job_for(table, library, target="grade", query="search", params=params, **keys)


def plain(library, rows, weighted, **fit):
    rows = rows.sort_values("search", kind="stable")
    queries = rows.groupby("search")
    shared = {"n_estimators": 12, "max_depth": 3, "n_jobs": 1}
    if library == "xgboost":
        model, weight = xgboost.XGBRanker(learning_rate=0.1, **shared), queries["w"].first()
    else:
        # Its hessians are half of XGBoost's.
        halved = {
            "learning_rate": 0.05,
            "min_child_weight": 0.5 * (rows.w.mean() if weighted else 1),
        }
        model = lightgbm.LGBMRanker(
            num_leaves=8, min_child_samples=1, verbose=-1, **halved, **shared
        )
        weight = rows["w"]
    weight = weight if weighted else None
    return model.fit(rows[FEATURES], rows.grade, group=queries.size(), sample_weight=weight, **fit)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("weighted", [False, True])
def test_one_rank_gives_a_plain_scripts_predictions(library, weighted):
    table, ours = searches(), job(library, weighted)
    test = ours.read("test").row
    expected = plain(library, table.drop(test), weighted).predict(table.loc[test, FEATURES])
    np.testing.assert_allclose(predict(ours), expected, atol=1e-6)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("bin_sample", [50_000, 700])
def test_any_number_of_ranks_trains_the_same_ranker(library, weighted, bin_sample):
    ours = job(library, weighted, SMALL | {"bin_sample": bin_sample})
    alone = predict(ours)
    for workers in (2, 3):
        np.testing.assert_allclose(predict(ours, workers), alone, atol=1e-6)


def test_the_libraries_take_steps_of_one_size():
    stumps = (
        predict(job(name, params={"rounds": 1, "max_depth": 1, "l2": 0})) for name in LIBRARIES
    )
    np.testing.assert_allclose(*stumps, rtol=1e-3)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("metric", ["ndcg@3", "map@5"])
def test_ranks_stop_together_by_the_workloads_metric(library, metric):
    table = searches()
    table["grade"] = table["grade"].clip(upper=1)
    params = {"learning_rate": 0.5, "max_depth": 3, "early_stopping": 3}
    ours = job(library, False, params, table, metric=metric, split={"valid": 0.2})
    name, depth = metric.split("@")
    own = {"metric": name, "eval_at": [int(depth)]}
    assert ({"eval_metric": metric} if library == "xgboost" else own).items() <= ours.params.items()
    assert train(ours).trees == train(ours, 3).trees < 50


def test_a_rank_needs_a_query():
    table = searches()
    ours = job("xgboost", table=table[table.search < 2], split={"test": 0})
    check_distributable(with_workers(ours, 2))
    with pytest.raises(Unsupported, match="fewer training queries"):
        check_distributable(with_workers(ours, 3))


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_ranking_objective_implies_the_task_or_names_it(library):
    table, params = searches().rename(columns={"search": "qid"}), {"objective": "rank:ndcg"}
    ours = job_for(table, library, target="grade", params=params)
    assert ours.params["objective"] == {"xgboost": "rank:ndcg", "lightgbm": "lambdarank"}[library]
    with pytest.raises(InputError, match='set task = "ranking" and name the `query` column'):
        job_for(table, library, target="grade", task="multiclass", params=params)


@pytest.mark.parametrize(
    ("library", "keys", "message"),
    [
        ("xgboost", {"metric": "ndcg"}, 'as in "ndcg@10"'),
        ("xgboost", {"metric": "auc"}, "for a ranking task"),
        ("xgboost", {"metric": "map@5"}, "binary labels"),
        ("lightgbm", {"lightgbm": {"eval_at": [1, 5]}}, "follows one metric"),
    ],
)
def test_what_cannot_be_followed_is_refused(library, keys, message):
    with pytest.raises(InputError, match=message):
        job(library, params={"early_stopping": 3}, split={"valid": 0.2}, **keys)


@pytest.mark.slow
def test_a_run_scores_as_the_library_does_and_keeps_parity():
    table = searches().drop(columns="w")
    # Without ties, whose order the libraries take from the file.
    table[FEATURES] += np.random.default_rng(0).normal(0, 0.05, (len(table), 3)).astype("float32")
    workload = {"target": "grade", "query": "search", "curves": True}
    cells = first_samples(data=table, engines="beam", workers=[3], **workload)
    assert cells["xgboost", "beam", 3].verdict == "identical"
    assert cells["lightgbm", "beam", 3].verdict in ("identical", "equivalent")
    cell = cells["xgboost", "local", 3]
    test = table.loc[predictions(cell).index]
    rows = xgboost.DMatrix(test[FEATURES].to_numpy(), test.grade, qid=predictions(cell)["query"])
    booster = xgboost.Booster({"eval_metric": "ndcg@10"}, model_file=cell.model)
    booster.set_param("eval_metric", "ndcg@10")
    theirs = float(booster.eval(rows).rpartition(":")[2])
    assert cell.metrics["ndcg@10"] == pytest.approx(theirs, abs=1e-4)
    assert cell.curves.test[-1] == pytest.approx(cell.metrics["ndcg@10"], abs=1e-4)
    assert len(cell.jackknife["ndcg@10"]) == 20
