import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boostbench.reports.components import conclusions
from boostbench.reports.results import Noise, Results, WorkloadRecord
from boostbench.scoring.model_checks import Evidence
from boostbench.scoring.parity import Distance, Outcome, Rule
from tests.support.measuring import first_samples
from tests.support.paths import CHECKOUT, SUPPORT

RULE = Rule(
    WorkloadRecord(name="w", task="binary", classes=["0", "1"], metric="auc", higher_is_better=True)
)
REGRESSION = Rule(
    WorkloadRecord(name="w", task="regression", metric="rmse", higher_is_better=False)
)
REFERENCE = Outcome([np.linspace(0, 1, 1_000)], metric=0.8, rows=500, trees=100)
VARIANTS = CHECKOUT / "benchmarks" / "parity_variants.py"


def noise(by_model=(0.01,), **changes):
    overall = Noise(**{"distance": 0.01, "gap": 0.002, "refits": 5} | changes)
    return Distance(overall, np.array(by_model))


def moved(by=0.005, **changes):
    facts = {"metric": 0.8, "rows": 500, "trees": 100} | changes
    return Outcome([REFERENCE.predictions[0] + by], **facts)


def judge(ours, refits, reference=REFERENCE, rule=RULE, **evidence):
    return rule.judge(ours, reference, lambda numbers: Evidence(**evidence), refits)


def no_refits():
    raise AssertionError("The reference was refitted.")
    yield


@given(st.integers(-12, 12), st.floats(0, 0.5e-6))
def test_the_tolerance_follows_the_scale_of_the_predictions(power, share):
    theirs = Outcome([np.linspace(-1, 1, 50) * 10.0**power], 1)

    def verdict(by, refits):
        ours = Outcome([theirs.predictions[0] + by * 10.0**power], 1)
        return judge(ours, refits, theirs, REGRESSION).verdict

    assert verdict(share, no_refits()) == "identical"
    assert verdict(1e-4, []) == "different"


def test_predictions_far_from_zero_are_held_to_their_spread():
    theirs = Outcome([1e7 + np.linspace(-1, 1, 50)], 1)
    flipped = Outcome([theirs.predictions[0][::-1]], 1)
    assert judge(flipped, [], theirs, REGRESSION).verdict == "different"


@pytest.mark.parametrize(
    ("ours", "verdict", "reason"),
    [
        (moved(2e-6), "equivalent", None),
        (moved(0.014, metric=0.803), "equivalent", None),
        (moved(0.016), "different", "predictions are 0.016"),
        (moved(metric=0.805), "different", "AUC is 0.0050 better"),
        (moved(metric=0.79), "different", "AUC is 0.010 worse"),
        (moved(trees=99), "different", "99 trees"),
        (moved(rows=499), "different", "499 rows"),
    ],
)
def test_the_rule(ours, verdict, reason):
    parity = judge(ours, [noise()])
    assert parity.verdict == verdict
    assert parity.reason is None if reason is None else reason in parity.reason


def test_close_predictions_need_evidence_to_be_equivalent():
    assert judge(moved(), [noise()], doubt="No model.").verdict == "unverified"
    assert judge(moved(0.1), [noise()], doubt="No model.").verdict == "different"
    assert judge(moved(), no_refits(), faults={0: "Other rows."}).verdict == "different"


def test_only_a_narrow_miss_gets_more_refits():
    refits = [noise(), noise(gap=0.01, refits=6)]
    assert judge(moved(metric=0.805), refits).verdict == "equivalent"
    assert judge(moved(metric=0.809), refits).verdict == "different"


def test_trees_may_vary_only_as_the_references_own_do():
    verdicts = [judge(moved(trees=n), [noise(trees=4)]).verdict for n in (92, 91)]
    assert verdicts == ["equivalent", "different"]


def test_a_group_of_small_values_is_judged_by_its_own_noise():
    large, small = np.linspace(0, 1e3, 100), np.linspace(0, 1, 100)
    theirs, ours = Outcome([large, small], 1), Outcome([large + 1, small[::-1]], 1)
    rule = Rule(REGRESSION.workload, ["large", "small"])
    parity = judge(ours, [noise([10, 0.01], distance=7)], theirs, rule)
    assert (parity.verdict, parity.models) == ("different", ["small"])


def variants(workload, **engines):
    shutil.copy(VARIANTS, ".")
    shutil.copy(SUPPORT / "wrong_engines.py", ".")
    tables = "\n".join(f"{name} = {table}" for name, table in engines.items())
    Path("suite.toml").write_text(f"""
        engines = {list(engines)}
        libraries = ["xgboost"]
        workers = [1]
        [engine]
        {tables}
        [workloads.w]
        {workload}
    """)
    return {engine: cell for (_, engine, _), cell in first_samples("suite.toml").items()}


def test_a_ruined_group_is_named_though_the_pooled_score_hides_it():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=2_000), "g": ["large", "small"] * 1_000})
    table["y"] = (table["x"] + random.normal(0, 0.3, 2_000)) * np.tile([1_000, 1], 1_000)
    table.to_csv("table.csv", index=False)
    cells = variants(
        'data = "table.csv"\ntarget = "y"\ngroup_by = ["g"]\nparams = { rounds = 20 }',
        mine='{ class = "parity_variants:Variant", options = { ruined = 1 } }',
    )
    assert (cells["mine"].parity.verdict, cells["mine"].parity.models) == ("different", ["small"])
    assert "1 of 2 models differ: small." in cells["mine"].parity.reason


def test_each_verdict_from_a_real_engine():
    cells = variants(
        """data = "synthetic"
        target = "label"
        synthetic = { rows = 10000, features = 8 }
        params = { rounds = 20, max_depth = 4 }""",
        other_bins='{ class = "parity_variants:Variant", options = { bin_share = 0.5 } }',
        fewer_rows='{ class = "parity_variants:Variant", options = { row_share = 0.8 } }',
        counted='{ class = "wrong_engines:HalfTheRows" }',
        hidden='{ class = "wrong_engines:Hidden", options = { bin_share = 0.5 } }',
        forgetful='{ class = "wrong_engines:Forgetful" }',
    )
    assert cells["other_bins"].parity.verdict == "equivalent"
    assert cells["fewer_rows"].parity.verdict == "different"
    assert "0.80 times" in cells["fewer_rows"].parity.reason
    gain = cells["fewer_rows"].metrics["auc"] - cells["local"].metrics["auc"]
    assert cells["fewer_rows"].parity.gain == pytest.approx(gain)
    assert "4,000 rows" in cells["counted"].parity.reason
    assert cells["hidden"].parity.verdict == "unverified"
    assert cells["forgetful"].status == "failed"
    assert "(1999,), and (2000,) was expected" in cells["forgetful"].reason

    def sentence(engine):
        [said] = conclusions.parity_sentences(Results(cells=[cells["local"], cells[engine]]))
        return said

    assert sentence("hidden").startswith("The models were not all checked.")
    assert f"AUC is {abs(gain):.2g}" in sentence("fewer_rows")
