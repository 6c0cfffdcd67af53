from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats as scipy_stats

from boostbench.reports.analysis import ratios, scaling
from boostbench.reports.analysis.ranking import comparison_groups
from boostbench.reports.components.run_cells import RunCells
from boostbench.reports.pages import table as spreadsheet
from boostbench.reports.render import markdown, numbers
from boostbench.reports.render.document import Document, Figure
from boostbench.reports.results import Cell, RowCounts, Sample
from boostbench.reports.sections import resources
from boostbench.suite import plan, schema
from tests.reports.made_up import cell, results

TIMES = st.floats(0.001, 1e4)
DRIFTING = [2.0, 3.0, 4.0, 2.5]


def timed(times):
    samples = [Sample(total=t, fit=t, predict=0, round=n) for n, t in enumerate(times)]
    return Cell(workload="", library="", engine="", workers=1, samples=samples, batch=0)


def warm(a, b):
    return ratios.ratio(a, b, paired=a.batch == b.batch)


def test_taking_turns_cancels_drift():
    slow = [1.1 * time + jitter for time, jitter in zip(DRIFTING, [0, 0.01, 0, -0.01], strict=True)]
    assert warm(cell("beam", slow), cell("local", DRIFTING)).above_one
    assert not warm(cell("beam", slow, batch=1), cell("local", DRIFTING)).above_one


def test_samples_pair_by_round_and_not_by_position():
    beam = cell("beam", [1.1 * time for time in DRIFTING])
    beam.samples = beam.samples[:0:-1]
    assert warm(beam, cell("local", DRIFTING)).interval == pytest.approx((1.1, 1.1))


def test_one_sample_has_no_spread_and_no_winner():
    ratio = warm(cell("beam", [9.0]), cell("local", [1.0]))
    assert (ratio.value, ratio.interval, ratio.above_one) == (pytest.approx(9), None, False)
    assert ratios.spread(cell("beam", [9.0])) is None


def test_a_slower_machine_is_not_taken_for_a_slower_engine():
    beam, local = cell("beam", [3.6, 3.61, 3.59], batch=1), cell("local", [3.0, 3.01, 2.99])
    assert warm(beam, local).above_one
    for ours, theirs in zip(beam.samples, local.samples, strict=True):
        ours.probe, theirs.probe = 0.12, 0.1
    assert not warm(beam, local).above_one


def test_the_unpaired_interval_is_welchs():
    a, b = np.array([3.0, 3.3, 3.1, 3.4]), np.array([2.0, 2.05, 1.9])
    welch = scipy_stats.ttest_ind(np.log(a), np.log(b), equal_var=False)
    found = ratios.ratio(timed(a), timed(b), paired=False)
    margins = np.array(welch.confidence_interval()) - np.log(a).mean() + np.log(b).mean()
    assert found.interval == pytest.approx(tuple(a.mean() / b.mean() * np.exp(margins)))


@pytest.mark.parametrize("samples", [3, 10])
def test_the_interval_holds_the_true_ratio_19_times_in_20(samples):
    random = np.random.default_rng(0)
    held = 0
    for _ in range(2000):
        drift, ours, theirs = random.lognormal(0, [[0.13], [0.05], [0.05]], (3, samples))
        low, high = ratios.ratio(
            timed(1.3 * drift * ours), timed(drift * theirs), paired=True
        ).interval
        held += low <= 1.3 <= high
    assert 0.935 < held / 2000 < 0.965


@given(st.lists(st.tuples(TIMES, TIMES), min_size=2, max_size=8))
def test_swapping_the_sides_inverts_the_interval(pairs):
    a, b = map(timed, zip(*pairs, strict=True))
    for paired in True, False:
        there, back = ratios.ratio(a, b, paired=paired), ratios.ratio(b, a, paired=paired)
        assert there.interval == pytest.approx(back.inverse.interval)


@pytest.mark.parametrize("batch", [0, 1])
def test_a_stray_sample_changes_neither_the_ratio_nor_the_order_nor_the_time(batch):
    beam = cell("beam", [2.0, 2.02, 9.0, 1.98, 2.0], batch=batch)
    local = cell("local", [3.0, 3.0, 3.03, 3.03, 2.97])
    assert warm(beam, local).value == pytest.approx(2 / 3, rel=0.02)
    assert ratios.seconds(beam) == pytest.approx(2, rel=0.02)
    assert comparison_groups(results(local, beam))[0].ranked == [beam, local]


@given(st.lists(st.tuples(TIMES, TIMES), min_size=1, max_size=8))
def test_the_order_follows_the_ratio_and_an_unpaired_ratio_is_that_of_the_times(pairs):
    ours, theirs = zip(*pairs, strict=True)
    a, b = cell("beam", ours), cell("local", theirs)
    assert comparison_groups(results(a, b))[0].ranking().slowdowns[0].value >= 1 - 1e-12
    quotient = ratios.seconds(a) / ratios.seconds(b)
    assert ratios.ratio(a, b, paired=False).value == pytest.approx(quotient)


def priced(engine, workers, **price):
    """A cell that takes 180 seconds from cold."""
    made = cell(engine, [100.0], startup=50.0)
    return made.model_copy(update={"workers": workers, **price})


def costs(*cells):
    return [row["cost"] for row in spreadsheet.records(results(*cells))]


def report(*cells):
    blocks = resources.section(RunCells(results(*cells)))
    return markdown.render(Document("", [b for b in blocks if not isinstance(b, Figure)]))


def test_cost_is_of_start_up_and_one_cold_run():
    assert costs(priced("spark", 4, price=2.0)) == pytest.approx([0.1])


def test_a_workers_price_counts_for_each_worker():
    engine = {"worker_price": 2.0}
    table = {
        "engines": ["spark"],
        "libraries": ["xgboost"],
        "workers": [1, 4],
        "engine": {"local": engine, "spark": engine},
        "workloads": {"late": {"data": "synthetic", "target": "label"}},
    }
    planned = plan.cells(schema.build(table, name="", source="", folder=Path.cwd()))
    cells = [priced(c.engine, c.workers, worker_price=c.worker_price) for c in planned]
    assert costs(*cells) == pytest.approx([0.1, 0.1, 0.4, 0.4])
    assert "0.400" in report(*cells)


def test_one_price_for_several_worker_counts_gives_no_cost_and_the_report_says_why():
    cells = [priced("spark", workers, price=2.0) for workers in (1, 4)]
    cells += [priced("beam", workers, worker_price=0.0) for workers in (1, 4)]
    assert costs(*cells) == [None, None, 0, 0]
    assert "No cost is given for spark:" in report(*cells)
    assert "0.100" not in report(*cells)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (str(ratios.Ratio(1.14, (1.06, 1.22))), "1.14× (1.06–1.22)"),
        (str(ratios.Ratio(1.08, (1.0008, 1.17))), "1.08× (1.0008–1.17)"),
        (str(ratios.Ratio(1.02, (0.998, 1.05))), "1.02× (0.998–1.05)"),
        (numbers.spread(9.996, 0.26), "10.0 s ± 0.3"),
        (numbers.seconds(4321.4), "4,321 s"),
        (numbers.score(0.77164), "0.7716"),
        (numbers.score(0.00001234), "1.234e-05"),
        (numbers.score(123456.7), "123,457"),
        (numbers.listing("abcdef", 4), "a, b, c and 3 others"),
    ],
)
def test_how_numbers_are_written(written, expected):
    assert written == expected


def test_a_table_in_folds_counts_each_row_once():
    folded = cell("local", [1.0], rows=RowCounts(train=6000, test=3000), spread={"auc": 0.01})
    assert scaling.rows(folded) == 3000
