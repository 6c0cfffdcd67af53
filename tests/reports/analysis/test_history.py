from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boostbench.errors import InputError
from boostbench.reports.analysis import changepoints
from boostbench.reports.analysis.history import Reading, Run, build_series, select_runs
from boostbench.reports.pages import history
from boostbench.reports.render import html, markdown

KEY = ("late", None, "xgboost", "spark", 2)


def noisy(size, spread, seed=0):
    return np.exp(np.random.default_rng(seed).normal(0, spread, size))


def run(n, seconds=3.0, score=0.77, **changes):
    reading = Reading(KEY, seconds, None, "auc", score, True, None, "data", "params")
    reading = reading._replace(**{k: changes.pop(k) for k in Reading._fields if k in changes})
    started = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=n)
    made = Run(f"id{n}", "flights", started, f"{n:07}", "main", False, "one", {}, [reading])
    return replace(made, **changes)


def found(runs):
    (series,) = build_series(runs)
    return [
        (s.what, int(s.last.run.commit), int(s.first.run.commit), s.worse) for s in series.steps
    ]


@pytest.mark.parametrize(("affected", "steps_at"), [(True, [4]), (False, [2, 4])])
def test_a_new_way_of_scoring_is_no_step(affected, steps_at):
    later = {"scoring": 1, "weighted_or_grid": affected}
    runs = [run(0, score=0.5), run(1, score=0.5)]
    runs += [run(n, score=score, **later) for n, score in [(2, 0.9), (3, 0.9), (4, 0.8)]]
    assert [first for _, _, first, _ in found(runs)] == steps_at


@given(st.integers(1, 1000), st.floats(0, 0.15), st.integers(0, 99))
def test_a_flat_series_has_no_step(size, spread, seed):
    assert changepoints.in_time(noisy(size, spread, seed), 0.05) == []


@given(st.integers(20, 500), st.integers(20, 500), st.sampled_from([0.5, 0.8, 1.2, 3]))
def test_a_planted_step_is_found_where_it_is(before, after, factor):
    times = noisy(before + after, 0.02)
    times[before:] *= factor
    assert changepoints.in_time(times, 0.05) == [before]


def test_a_step_of_ten_percent_is_found_under_noise_of_thirteen():
    times = noisy(1000, 0.13)
    times[600:] *= 1.1
    (start,) = changepoints.in_time(times, 0.05)
    assert start == pytest.approx(600, abs=20)


@pytest.mark.parametrize("slow", [[0], [20], [20, 21], [39], [38, 39], [5, 20, 33]])
def test_one_or_two_slow_runs_are_no_step(slow):
    times = noisy(40, 0.02)
    times[slow] *= 3
    assert changepoints.in_time(times, 0.05) == []


def test_a_regression_shows_after_three_runs_and_so_does_its_revert():
    assert found([run(n, 4 if n >= 17 else 3) for n in range(20)]) == [("time", 16, 17, True)]
    assert found([run(n, 4 if 10 <= n < 15 else 3) for n in range(25)]) == [
        ("time", 9, 10, True),
        ("time", 14, 15, False),
    ]


def test_the_workloads_threshold_decides_what_is_too_small():
    assert found([run(n, 3 + 0.1 * (n >= 10)) for n in range(20)]) == []
    assert len(found([run(n, 3 + 0.1 * (n >= 10), smallest=0.02) for n in range(20)])) == 1


def test_any_change_of_a_steady_score_is_a_step():
    scores = [0.77, 0.77, 0.7699, 0.7699 + 1e-9, None, 0.78]
    assert found([run(n, score=score) for n, score in enumerate(scores)]) == [
        ("quality", 1, 2, True),
        ("quality", 3, 5, False),
    ]
    assert found([run(n, score=40 + n, higher_is_better=False) for n in range(2)])[0][3]


def test_a_noisy_score_needs_a_new_level():
    scores = 0.77 * noisy(200, 0.001)
    assert changepoints.in_quality(scores) == []
    scores[120:] -= 0.01
    assert changepoints.in_quality(scores) == [120]


def test_another_or_a_slower_machine_is_no_step():
    levels = [1] * 10 + [1.5] * 10
    assert found([run(n, 3 * x, machine=str(x)) for n, x in enumerate(levels)]) == []
    assert found([run(n, 3 * x, cold=x > 1) for n, x in enumerate(levels)]) == []
    assert found([run(n, 3 * x, probe=0.05 * x) for n, x in enumerate(levels)]) == []
    assert len(found([run(n, 3 * x, probe=0.05) for n, x in enumerate(levels)])) == 1


def test_branches_are_not_mixed():
    runs = [run(0), run(1), run(2, branch="try"), run(3, suite="quick")]
    assert select_runs(runs, "suites/flights.toml", None) == (
        runs[:2],
        'This is branch "main". With --branch, see "try".',
    )
    assert select_runs(runs, None, "try")[0] == [runs[2]]
    with pytest.raises(InputError, match='Did you mean "quick"'):
        select_runs(runs, "quik", None)


def test_the_page_names_the_commits_and_what_else_changed():
    key = ("<script>|=1", *KEY[1:])
    runs = [run(n, 3, key=key, versions={"xgboost": "3.1"}) for n in range(8)]
    runs += [run(n, 4.5, 0.76, key=key, versions={"xgboost": "3.2"}) for n in range(8, 14)]
    page = history.page(runs, build_series(runs))
    text = markdown.render(page).replace("\\", "")
    for part in "0000007..0000008", "1.50× slower", "AUC worse", "xgboost 3.1 to 3.2", "↑ 4.50 s":
        assert part in text
    assert "<script>|" not in html.render(page)
