from itertools import permutations
from pathlib import Path

import lightgbm
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

from boostbench import api
from boostbench.conformance import tables
from boostbench.engines.worker.outputs import prediction_table
from boostbench.errors import InputError
from boostbench.scoring import jackknife, metrics, ranking
from boostbench.scoring.metrics import Predicted
from boostbench.suite.workload import prepare_workload


def metric(name):
    return metrics.named(name, "ranking")


def ready(**keys):
    suite = api.resolve(None, data=tables.searches(), target="grade", query="search", **keys)
    return prepare_workload(suite, "table", None)


@settings(max_examples=20)
@given(st.integers(0, 1_000), st.integers(1, 9))
def test_ndcg_with_ties_and_weights_is_scikit_learns(seed, depth):
    random = np.random.default_rng(seed)
    label, score = random.integers(4, size=(2, 12, 7)).astype(float)
    label[:, 0] += 1
    weight = random.integers(3, size=12) + np.eye(12)[0]
    expected = ndcg_score(2**label - 1, score, k=depth, sample_weight=weight)
    ours = metric(f"ndcg@{depth}")(
        label.ravel(), score.ravel(), weight.repeat(7), np.arange(84) // 7
    )
    assert ours == pytest.approx(expected)


@settings(max_examples=20)
@given(st.integers(0, 1_000), st.integers(1, 9))
def test_without_ties_both_metrics_are_lightgbms(seed, depth):
    """Some queries have one row, and some no relevant row."""
    random = np.random.default_rng(seed)
    sizes = random.integers(1, 12, 30)
    label = random.choice(3, sizes.sum(), p=[0.7, 0.2, 0.1]).astype(float)
    score, query = random.normal(size=len(label)), np.arange(30).repeat(sizes)
    params = {"objective": "lambdarank", "metric": ["ndcg", "map"], "eval_at": depth, "verbose": -1}
    rows = lightgbm.Dataset(score[:, None], label, group=sizes, init_score=score, params=params)
    for _, name, expected, *_ in lightgbm.Booster(params | {"num_threads": 1}, rows).eval_train():
        assert metric(name)(label, score, None, query) == pytest.approx(expected)


@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 1)), min_size=1, max_size=5), st.data())
def test_tied_rows_count_as_the_mean_over_their_orders(rows, data):
    label, score = np.array(rows, float).T
    judge, query = metric(f"map@{data.draw(st.integers(1, 5))}"), np.zeros(len(rows), int)
    orders = permutations(np.arange(len(rows)) / 10)
    expected = np.mean([judge(label, score + order, None, query) for order in orders])
    assert judge(label, score, None, query) == pytest.approx(expected)


def test_the_jackknife_leaves_out_whole_queries():
    random = np.random.default_rng(0)
    query = 7 + np.arange(45).repeat(random.integers(2, 9, 45))
    rows = Predicted(random.integers(3, size=len(query)), random.random(len(query)), None, query)
    each = ranking.Ranked(rows.label, rows.prediction, query).ndcg(10)
    expected = [each[np.arange(45) % 20 != block].mean() for block in range(20)]
    assert jackknife.replicates(metric("ndcg@10"), rows) == pytest.approx(expected)


def test_two_models_queries_stay_apart_where_their_codes_meet():
    joined = ranking.numbered([np.array([3, 3, 8]), np.array([], int), np.array([8, 8, 9])])
    assert joined.tolist() == [0, 0, 1, 2, 2, 3]


def test_predictions_in_any_order_reach_the_rows_of_scattered_queries():
    work, table = ready(), tables.searches()
    row = np.random.default_rng(0).permutation(work.outline.read("test").row)
    checked = work.scorer.check([prediction_table(row, table.grade[row].to_numpy())])
    assert work.scorer.score(checked).metrics == pytest.approx({"ndcg@10": 1, "map@10": 1})


def test_a_users_metric_gets_the_queries_or_is_refused():
    Path("clicks.py").write_text(
        "def flat(y, p): return y @ p\n"
        "def top(y, p, query):\n"
        "    return sum(y[query == q][p[query == q].argmax()] for q in set(query))\n"
    )
    assert ready(metric="clicks:top").metric.higher_is_better
    with pytest.raises(InputError, match="would ignore the queries"):
        ready(metric="clicks:flat")
