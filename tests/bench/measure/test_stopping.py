"""When sampling ends, and how often its verdicts are then wrong, on simulated engines."""

import numpy as np
import pytest

from boostbench.measure import stopping
from boostbench.reports.analysis import ratios
from boostbench.reports.analysis.timing import PROCESS_SD, Timing, compared_pairs
from boostbench.reports.results import Cell, Results, Sample


def simulate(times, noise, random, rounds=30, repeats=None, warming=None, drift=0.1):
    """Sample engines named 0, 1, ... as the scheduler does. `warming` slows the last one."""
    cells = [
        Cell(workload="w", library="x", engine=str(n), workers=1, batch=1)
        for n in range(len(times))
    ]
    results = Results(cells=cells, suite={"repeats": repeats} if repeats else {})
    noise, processes = np.broadcast_to(noise, len(times)), np.ones(len(times), int)
    luck = random.normal(0, PROCESS_SD, len(times))
    for round in range(rounds):
        due = stopping.required(cells, repeats) or stopping.wanted(cells, results, repeats)
        if not due:
            break
        machine = random.normal(0, drift)
        for cell in due:
            n = int(cell.engine)
            total = times[n] * np.exp(machine + luck[n] + random.normal(0, noise[n]))
            if warming and cell is cells[-1]:
                total *= 1 + warming ** (1 + len(cell.samples) + len(cell.warm_ups))
            facts = {"round": round, "sliced": True, "process": processes[n]}
            cell.samples.append(Sample(total=total, fit=total, predict=0, **facts))
        stopping.drop_warm_ups(cells, results, repeats)
        for cell in [] if repeats else stopping.need_new_processes(cells, results):
            processes[int(cell.engine)] += 1
            luck[int(cell.engine)] = random.normal(0, PROCESS_SD)
    stopping.conclude(cells, results, repeats)
    return results


def verdicts(results):
    timing = Timing(results)
    return {
        (int(a.engine), int(b.engine)): timing.warm(a, b).verdict
        for a, b in compared_pairs(results.cells)
    }


def any_wrong(results, times):
    return any(
        {"faster": true >= 1, "slower": true <= 1, "same": max(true, 1 / true) > 1.05}.get(verdict)
        for (a, b), verdict in verdicts(results).items()
        for true in [times[a] / times[b]]
    )


@pytest.mark.parametrize(
    ("times", "noise", "rounds"),
    [
        ([1, 1], 0.02, 30),
        pytest.param([1, 1.051], 0.02, 30, marks=pytest.mark.slow),
        pytest.param([1, 1], 0.05, 20, marks=pytest.mark.slow),
        pytest.param([1, 1, 1], [0.02, 0.02, 0.15], 8, marks=pytest.mark.slow),
        pytest.param([1] * 5, 0.03, 6, marks=pytest.mark.slow),
    ],
)
def test_at_most_one_run_in_twenty_has_a_wrong_verdict(times, noise, rounds):
    random = np.random.default_rng(0)
    wrong = [any_wrong(simulate(times, noise, random, rounds), times) for _ in range(200)]
    assert np.mean(wrong) <= 0.05


def test_samples_go_where_the_verdict_is_open():
    results = simulate([1, 1.01, 3], 0.02, np.random.default_rng(0))
    assert verdicts(results) == {(0, 1): "same", (0, 2): "faster", (1, 2): "faster"}
    near, _, far = (len(cell.samples) for cell in results.cells)
    assert far == stopping.MIN_SAMPLES < near


def test_two_samples_decide_a_twelvefold_gap():
    results = simulate([1.6, 19.9], 0.05, np.random.default_rng(0), repeats=2)
    assert verdicts(results) == {(0, 1): "faster"}


def test_an_undecided_ratio_says_about_how_much_longer_it_needs():
    random, needed, promised = np.random.default_rng(0), [], []
    for _ in range(10):
        early = simulate([1, 1], 0.04, random, rounds=6)
        if (ratio := Timing(early).warm(*early.cells)).verdict == "undecided":
            promised.append(ratio.seconds_to_decide)
        needed.append(2 * (len(simulate([1, 1], 0.04, random, rounds=60).cells[0].samples) - 6))
    assert 0.33 < np.median(promised) / np.median(needed) < 3


@pytest.mark.parametrize("repeats", [None, 3])
def test_a_cell_that_is_speeding_up_is_timed_once_it_is_steady(repeats):
    random = np.random.default_rng(0)
    runs = [simulate([1, 3], 0.01, random, 30, repeats, warming=0.6, drift=0) for _ in range(20)]
    # Its first three samples are 39% slower, on average, than it will be.
    assert np.mean([ratios.seconds(results.cells[1]) for results in runs]) < 3 * 1.07
    assert all(results.cells[1].warm_ups for results in runs)
    if repeats:
        assert {len(cell.samples) for results in runs for cell in results.cells} == {repeats}


def test_a_cell_that_had_no_time_to_become_steady_says_so():
    results = simulate([1, 3], 0.01, np.random.default_rng(0), rounds=3, warming=0.5, drift=0)
    assert [cell.caveats for cell in results.cells] == [[], [stopping.STILL_WARMING]]
