import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boostbench.reports.gate import judge, paired_time
from tests.reports import made_up

LIMITS = judge.Limits().time, judge.time_level(12)


def sides(factors, seed=0):
    """Times under heavy drift, where the new side's process of each turn has its own factor."""
    random = np.random.default_rng(seed)
    drift = random.uniform(0.5, 1.5, paired_time.PAIRS * len(factors))
    base, new = drift * random.lognormal(0, 0.01, (2, len(drift)))
    return list(base), list(new * np.repeat(factors, paired_time.PAIRS))


def test_drift_cancels_within_the_pairs():
    change = paired_time.time(*sides([1.06] * 6), *LIMITS)
    assert change.verdict == "worse"
    assert change.ratio == pytest.approx(1.06, abs=0.01)


@pytest.mark.parametrize("factors", [[1.5, 1, 1], [1, 1, 1, 1.5, 1, 1.5]])
def test_an_unlucky_process_does_not_decide(factors):
    assert paired_time.time(*sides(factors), *LIMITS).verdict == "unchanged"


@pytest.mark.parametrize("factor", [0.5, 1, 2])
def test_a_clear_case_stops_at_the_third_turn_and_no_sooner(factor):
    assert [paired_time.settled(*sides([factor] * n), *LIMITS) for n in (1, 2, 3)] == [
        False,
        False,
        True,
    ]


def test_a_gross_slowdown_shows_even_if_the_budget_allowed_one_turn():
    assert paired_time.time(*sides([2]), *LIMITS).verdict == "worse"


@given(st.lists(st.floats(0.2, 5), min_size=1, max_size=14), st.integers(0, 99))
def test_swapping_the_sides_mirrors_the_interval(factors, seed):
    base, new = sides(factors, seed)
    there, back = paired_time.time(base, new, *LIMITS), paired_time.time(new, base, *LIMITS)
    assert there.interval[0] * back.interval[1] == pytest.approx(1)


def test_only_partners_are_judged_as_pairs():
    base, new = (made_up.results(made_up.cell(times=times)) for times in sides([1.08] * 6))
    assert judge.compare(base, new).exit_code == 0
    new.partner = base.id
    assert judge.compare(base, new).exit_code == 1
