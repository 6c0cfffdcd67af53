import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boostbench.reports.analysis import libraries
from boostbench.reports.analysis.ranking import comparison_groups
from boostbench.reports.components.run_cells import RunCells
from boostbench.reports.render.document import Figure
from boostbench.reports.results import BEST_POINT, Curves
from boostbench.reports.sections import libraries as section
from tests.reports.made_up import LIBRARIES, cell, replicates, results


def compared(*cells):
    return libraries.comparisons(comparison_groups(results(*cells)))


def pair(metric, scores, error, **fields):
    return [
        cell(library=name, metrics={metric: s}, jackknife={metric: replicates(s, e)}, **fields)
        for name, s, e in zip(LIBRARIES, scores, (error, 0), strict=True)
    ]


@pytest.mark.parametrize(
    ("metric", "scores", "error", "verdict"),
    [
        ("auc", (0.80, 0.79), 0.001, "xgboost"),
        ("rmse", (80, 79), 0.1, "lightgbm"),
        ("auc", (0.800, 0.802), 0.0002, "same"),
        ("auc", (0.997, 0.999), 0.0002, "lightgbm"),
        ("auc", (0.80, 0.80), 0.003, "undecided"),
        ("auc", (1.0, 1.0), 0, "same"),
    ],
)
def test_the_verdict(metric, scores, error, verdict):
    assert compared(*pair(metric, scores, error))[0].verdict == verdict


@given(st.floats(0.01, 1), st.floats(0.01, 1), st.floats(0, 0.1), st.sampled_from(["auc", "rmse"]))
def test_swapping_the_scores_swaps_the_verdict(a, b, error, metric):
    there, back = (compared(*pair(metric, scores, error))[0] for scores in ((a, b), (b, a)))
    assert there.gap == -back.gap
    assert there.margin == pytest.approx(back.margin, abs=1e-12)
    assert {there.verdict, back.verdict} in ({"same"}, {"undecided"}, set(LIBRARIES))


def test_equal_libraries_get_a_winner_in_one_run_of_20_whatever_its_workloads():
    random, wrong = np.random.default_rng(0), 0
    for _ in range(200):
        cells = []
        for workload in "abc":
            shared = random.normal(size=200)
            for name in LIBRARIES:
                blocks = np.square(shared + random.normal(0, 0.3, 200)).reshape(20, 10).mean(1)
                scores = {"rmse": list(np.sqrt((blocks.sum() - blocks) / 19))}
                metrics = {"rmse": np.sqrt(blocks.mean())}
                cells.append(
                    cell(library=name, workload=workload, metrics=metrics, jackknife=scores)
                )
        wrong += any(found.verdict in LIBRARIES for found in compared(*cells))
    assert 3 <= wrong <= 17


def test_scores_without_replicates_decide_nothing():
    [found] = compared(cell(metrics={"auc": 0.9}), cell(library="lightgbm", metrics={"auc": 0.6}))
    assert (found.gap, found.interval, found.verdict) == (pytest.approx(0.3), None, "undecided")


def test_scores_are_the_references_and_times_the_fastest_engines():
    spark = pair("auc", (0.7, 0.7), 0, engine="spark", times=(1.0, 1.1))
    [found] = compared(*spark, *pair("auc", (0.8, 0.6), 0))
    assert (found.scores, list(found.timed)) == ((0.8, 0.6), spark)


def test_rounds_share_the_boosting_and_the_rest_is_paid_in_full():
    curves = Curves(metric="auc", train=[], test=[0.6, None, 0.7, 0.8])
    cells = pair("auc", (0.8, 0.8), 0, curves=curves, times=(10.0, 10.0))
    boosting = 10 * 0.9 * 0.62
    expected = [(1, 10 - 0.75 * boosting, 0.6), (3, 10 - 0.25 * boosting, 0.7), (4, 10, 0.8)]
    assert np.array(libraries.stages(cells[0])) == pytest.approx(np.array(expected))
    [figure] = [b for b in section.section(RunCells(results(*cells))) if isinstance(b, Figure)]
    assert figure.title == "late: AUC against seconds"
    assert libraries.stages(cell(curves=curves, setup={BEST_POINT: "depth=3"})) == []
    for sample in cells[0].samples:
        sample.phases = {}
    assert compared(*cells)[0].race() is None
