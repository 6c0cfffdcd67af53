import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boostbench.reports.analysis.ratios import Ratio
from boostbench.reports.analysis.timing import Timing
from boostbench.reports.results import Start
from tests.reports.made_up import cell, results

MIRROR = {"faster": "slower", "slower": "faster", "same": "same", "undecided": "undecided"}


def noisy(engine, seconds, seed, noise=0.04, **fields):
    return cell(
        engine, list(seconds * np.random.default_rng(seed).lognormal(0, noise, 3)), **fields
    )


def width(ratio):
    return ratio.interval[1] / ratio.interval[0]


@pytest.mark.parametrize(
    ("interval", "verdict"),
    [
        ((1.01, 1.05), "same"),
        ((0.96, 1.04), "same"),
        ((1.01, 1.06), "slower"),
        ((0.9, 0.99), "faster"),
        ((0.99, 1.06), "undecided"),
        (None, "undecided"),
    ],
)
def test_the_four_verdicts(interval, verdict):
    assert Ratio(1, interval).verdict == verdict


@given(st.lists(st.lists(st.floats(0.001, 1e4), min_size=1, max_size=8), min_size=2, max_size=4))
def test_swapping_two_cells_mirrors_the_ratio_and_the_verdict(series):
    cells = [cell(f"engine{n}", times) for n, times in enumerate(series)]
    cells[0].restarts = [Start(startup=2, first=1)]
    timing = Timing(results(*cells))
    for of in timing.warm, timing.cold:
        there, back = of(*cells[:2]), of(*cells[1::-1])
        assert there.value * back.value == pytest.approx(1)
        assert there.interval == pytest.approx(back.inverse.interval)
        assert there.verdict == MIRROR[back.verdict]


def test_other_cells_narrow_an_interval_only_if_they_are_as_noisy():
    def widths(own, others, seed):
        cells = [noisy(f"engine{n}", 9**n, [seed, n], own if n < 2 else others) for n in range(5)]
        return [width(Timing(results(*some)).warm(*cells[:2])) for some in (cells[:2], cells)]

    alone, pooled = np.log([widths(0.05, 0.05, seed) for seed in range(20)]).mean(axis=0)
    assert pooled < 0.8 * alone
    alone, pooled = widths(0.4, 0.005, 0)
    assert pooled == alone


def test_a_later_workload_leaves_an_earlier_answer_as_it_was():
    first = [noisy("local", 1, 0), noisy("beam", 1.1, 1)]
    pending = [cell(e, [], workload="later", status="pending") for e in ("local", "beam")]
    done = [noisy(e, 1, n, 0.3, workload="later") for n, e in enumerate(("local", "beam"))]
    before, after = (Timing(results(*first, *later)).warm(*first) for later in (pending, done))
    assert before == after


def test_times_from_cold_are_ranked_once_engines_have_started_several_times():
    cells = [noisy("beam", 1, 0, startup=3.0), noisy("spark", 1, 1, startup=6.0)]
    assert Timing(results(*cells)).cold(*cells).interval is None
    for each in cells:
        starts = (each.startup * factor for factor in (0.97, 1.03))
        each.restarts = [Start(startup=time, first=each.cold.total) for time in starts]
    ratio = Timing(results(*cells)).cold(*cells)
    assert (ratio.verdict, ratio.value) == ("faster", pytest.approx(4.3 / 7.3, rel=0.05))
