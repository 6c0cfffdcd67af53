"""The figures that docs/figures.md gives, from fewer replays."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from boostbench.reports.gate import paired_time

HERE = Path(__file__).parent
replay = SimpleNamespace(**runpy.run_path(str(HERE.parents[2] / "benchmarks" / "calibrate.py")))


def test_the_paired_gate_is_quiet_and_catches_small_slowdowns():
    trace = replay.load(HERE / "timing-noise.csv")
    suites = [trace.in_turns() for _ in range(300)]
    alarms, five, ten = replay.rates(replay.each(replay.paired_gate), suites, (1.05, 1.1))
    assert alarms <= 0.01
    assert five >= 0.85
    assert ten >= 0.98


@pytest.mark.parametrize("repeats", [3, 5])
def test_the_stored_gate_is_quiet_without_probes(repeats):
    trace = replay.load(HERE / "timing-noise.csv")
    alarms, double = replay.rates(
        replay.stored_gate, [trace.unpaired(repeats) for _ in range(500)], [2]
    )
    assert alarms <= 0.01
    assert double >= 0.85


@pytest.mark.parametrize("name", ["real-cells", "spinning-cells", "sliced-idle", "sliced-busy"])
def test_both_gates_are_quiet_on_real_cells(name):
    trace = replay.load(HERE / f"{name}.csv")
    in_turns, apart = (
        [trace.in_turns() for _ in range(20)],
        [trace.unpaired(5) for _ in range(300)],
    )
    assert replay.rates(replay.each(replay.paired_gate), in_turns, [])[0] <= 0.01
    assert replay.rates(replay.stored_gate, apart, [])[0] <= 0.01


@pytest.mark.slow
@pytest.mark.parametrize(
    ("between", "scatter"),
    [
        (0.05, 0.05),
        (0, 0.2),
        (0.1, 0.01),
    ],
)
def test_the_paired_gate_keeps_its_rate_over_all_looks_however_processes_differ(between, scatter):
    random = np.random.default_rng(0)
    shape = 1_000, paired_time.MAX_TURNS, paired_time.MIN_PAIRS
    ratios = np.exp(random.normal(0, between, (*shape[:2], 1)) + random.normal(0, scatter, shape))
    new = [[replay.Timing(t, turn=n) for n, turn in enumerate(c) for t in turn] for c in ratios]
    alarms = [replay.paired_gate([t._replace(seconds=1) for t in cell], cell, 0.05) for cell in new]
    assert np.mean(alarms) <= 0.05
