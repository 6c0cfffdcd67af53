import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boostbench.reports.gate import judge, paired_time
from tests.reports import made_up

LIMITS = judge.Limits().time, judge.time_level(12)
PAIRS = paired_time.MIN_PAIRS


def turns(factors, seed=0, pairs=PAIRS):
    """Times under heavy drift, where the new side's process of each turn has its own factor."""
    random = np.random.default_rng(seed)
    shape = len(factors), pairs
    times = random.uniform(0.5, 1.5, (*shape, 1)) * random.lognormal(0, 0.01, (*shape, 2))
    times[:, :, 1] *= np.reshape(factors, (-1, 1))
    return times.tolist()


def test_drift_cancels_within_the_pairs():
    change = paired_time.time(turns([1.06] * 6), *LIMITS)
    assert change.verdict == "worse"
    assert change.ratio == pytest.approx(1.06, abs=0.01)


@pytest.mark.parametrize("factors", [[1.5, 1, 1], [1, 1, 1, 1.5, 1, 1.5]])
def test_an_unlucky_process_does_not_decide(factors):
    assert paired_time.time(turns(factors), *LIMITS).verdict == "unchanged"


@pytest.mark.parametrize("factor", [0.5, 1, 2])
def test_a_clear_case_stops_at_the_third_turn_and_no_sooner(factor):
    assert [paired_time.settled(turns([factor] * n), *LIMITS) for n in (1, 2, 3)] == [
        False,
        False,
        True,
    ]


def test_a_gross_slowdown_shows_even_if_the_budget_allowed_one_turn():
    assert paired_time.time(turns([2]), *LIMITS).verdict == "worse"


@given(st.lists(st.floats(0.2, 5), min_size=1, max_size=14), st.integers(0, 99))
def test_swapping_the_sides_mirrors_the_interval(factors, seed):
    measured = turns(factors, seed)
    there, back = (paired_time.time(each, *LIMITS) for each in (measured, np.flip(measured, 2)))
    assert there.interval[0] * back.interval[1] == pytest.approx(1)


def test_only_partners_are_judged_as_pairs():
    base, new = (
        made_up.results(made_up.cell(times=times))
        for times in np.reshape(turns([1.08] * 6), (-1, 2)).T.tolist()
    )
    assert judge.compare(base, new).exit_code == 0
    new.partner = base.id
    assert judge.compare(base, new).exit_code == 1


def test_a_turn_is_a_pair_of_processes_and_a_single_pair_is_left_out():
    sides = made_up.cell(times=[1.0] * 16), made_up.cell(times=[2.0] * 16)
    for cell, processes in zip(sides, ([1] * 9 + [2] * 7, [1] + [2] * 8 + [3] * 7), strict=True):
        for sample, process in zip(cell.samples, processes, strict=True):
            sample.process = process
    assert paired_time.turns_of(sides) == [[(1, 2)] * 8, [(1, 2)] * 7]


def test_the_comparison_says_which_cells_took_whole_samples():
    base, new = (made_up.results(made_up.cell(times=[1.0] * PAIRS)) for _ in range(2))
    new.partner, base.cells[0].unsliced = base.id, "It is remote."
    assert judge.compare(base, new).notes == [
        f"{new.cells[0].name} took whole samples. It is remote."
    ]
