import numpy as np
import pandas as pd
import pytest

from boostbench import api
from boostbench.suite.workload import prepare_workload
from tests.support.measuring import first_samples


def table(scale=1.0):
    x = np.random.default_rng(0).normal(size=500)
    return pd.DataFrame({"x": x, "y": x * scale})


def test_row_sampling_does_not_fail_on_a_group_of_one_row():
    rows = table().assign(g=["one"] * 2 + ["many"] * 498, month=[1, 2] * 250)
    cells = first_samples(
        data=rows,
        target="y",
        group_by="g",
        split={"latest": "month"},
        params={"rounds": 3, "subsample": 0.8},
        engines="local",
        libraries="lightgbm",
        workers=1,
    )
    [cell] = cells.values()
    assert cell.reason is None
    assert {model.name: model.rows.train for model in cell.models} == {"one": 1, "many": 249}


@pytest.mark.parametrize(
    ("library", "scale", "noted"),
    [("xgboost", 1e-4, True), ("xgboost", 0.1, False), ("lightgbm", 1e-4, False)],
)
def test_a_target_too_small_for_the_library_is_pointed_out(library, scale, noted):
    suite = api.resolve(None, data=table(scale), target="y", libraries=library)
    notes = prepare_workload(suite, "table", None).record().notes
    assert any("Multiply the target by 1e+04" in note for note in notes) == noted
