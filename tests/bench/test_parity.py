import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boostbench.parity import Outcome, judge
from boostbench.reports.results import Noise
from tests.measuring import first_samples

REFERENCE = Outcome(np.linspace(0, 1, 1_000), metric=0.8, rows=500, trees=100)
NOISE = Noise(distance=0.01, gap=0.002, refits=5)


def moved(by=0.005, **changes):
    return Outcome(
        REFERENCE.prediction + by, **{"metric": 0.8, "rows": 500, "trees": 100} | changes
    )


def no_refits():
    raise AssertionError("The reference was refitted.")
    yield


@given(st.floats(-1e9, 1e9), st.floats(0, 0.9e-6))
def test_a_millionth_is_identical_at_any_scale_and_needs_no_refit(value, share):
    ours, theirs = (np.array([value + s * max(1, abs(value))]) for s in (share, 0))
    assert judge(Outcome(ours, 1), Outcome(theirs, 1), no_refits()).verdict == "identical"


@pytest.mark.parametrize(
    ("ours", "verdict", "reason"),
    [
        (moved(2e-6), "equivalent", None),
        (moved(0.014, metric=0.803), "equivalent", None),
        (moved(rows=None, trees=None), "equivalent", None),
        (moved(0.016), "different", "predictions"),
        (moved(metric=0.805), "different", "metric"),
        (moved(trees=99), "different", "99 trees"),
        (moved(rows=499), "different", "499 rows"),
    ],
)
def test_the_rule(ours, verdict, reason):
    parity = judge(ours, REFERENCE, [NOISE])
    assert parity.verdict == verdict
    assert parity.reason is None if reason is None else reason in parity.reason


def test_only_a_narrow_miss_gets_more_refits():
    wider = Noise(distance=0.01, gap=0.01, refits=6)
    assert judge(moved(metric=0.805), REFERENCE, [NOISE, wider]).verdict == "equivalent"
    assert judge(moved(metric=0.807), REFERENCE, [NOISE, wider]).verdict == "different"


def test_trees_may_vary_only_as_the_references_own_do():
    noise = NOISE.model_copy(update={"trees": 4})
    verdicts = [judge(moved(trees=n), REFERENCE, [noise]).verdict for n in (92, 91)]
    assert verdicts == ["equivalent", "different"]


def test_real_mistakes_are_told_from_other_bins():
    shutil.copy(Path(__file__).with_name("wrong_engines.py"), ".")
    Path("suite.toml").write_text("""
        engines = ["all_rows_shallower", "half_the_rows", "other_bins", "forgetful"]
        libraries = ["xgboost"]
        workers = [1]
        [engine]
        all_rows_shallower = { class = "wrong_engines:Altered", options = { params.max_depth = 3 } }
        half_the_rows = { class = "wrong_engines:Altered", options = { share = 0.5 } }
        other_bins = { class = "wrong_engines:Altered", options = { bin_sample = 9000 } }
        forgetful = { class = "wrong_engines:Forgetful" }
        [workloads.w]
        data = "synthetic"
        target = "label"
        synthetic = { rows = 30000, features = 8 }
        params = { rounds = 20, max_depth = 4 }
    """)
    cells = {engine: cell for (_, engine, _), cell in first_samples("suite.toml").items()}
    assert cells["all_rows_shallower"].parity.verdict == "different"
    assert cells["half_the_rows"].parity.verdict == "different"
    assert "12,000 rows" in cells["half_the_rows"].parity.reason
    assert cells["other_bins"].parity.verdict == "equivalent"
    assert cells["forgetful"].status == "failed"
    assert "(5999,), and (6000,) was expected" in cells["forgetful"].reason
