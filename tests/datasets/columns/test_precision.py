import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, seed
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import boostbench
from boostbench.datasets.columns.precision import DistinctSample
from boostbench.datasets.encoding import Column, Encoding, exact
from boostbench.errors import InputError
from tests.datasets.tables import every_row, feature, has_note, load, load_text, part

STEPS = np.random.default_rng(0).integers(0, 20, 400)
NARROW = {
    "yyyymmdd": 20240301 + STEPS,
    "epoch seconds": 1_709_251_200 + STEPS * 7,
    "epoch milliseconds": 1_709_251_200_000 + STEPS,
    "epoch nanoseconds": 1_709_251_200_000_000_000 + STEPS,
    "negative codes": -9_000_000_000_000_000_000 + STEPS,
    "floats": 1e9 + STEPS / 1000,
    "sorted after many zeros": np.sort(np.where(STEPS < 12, 0, 20240301 + STEPS)),
    "two sentinels": np.where(STEPS < 2, -STEPS, 1_709_251_200_000_000_000 + STEPS),
    "an outlier": np.append(20240301 + STEPS[1:], 99_999_999_999),
    "two ranges": 4 * 10**15 + STEPS % 2 * 10**15 + STEPS,
    "among fractions": np.where(STEPS < 10, STEPS / 1000, 1e12 + STEPS),
}


def table(values):
    return pd.DataFrame({"x": values, "y": np.arange(len(values)) % 2})


def ranks(values):
    return np.unique(values, return_inverse=True)[1]


@pytest.mark.parametrize("from_csv", [True, False])
@pytest.mark.parametrize("kind", NARROW)
def test_distinct_values_stay_distinct_and_in_order(kind, from_csv, small_blocks):
    frame = table(NARROW[kind])
    text = frame.to_csv(index=False)
    data = load_text(text, "y") if from_csv else load(frame, "y")
    assert_array_equal(ranks(feature(data, "x")), ranks(frame.x))
    assert has_note(data, 'Rescaled "x"')
    for raw in (frame, pd.read_csv(io.StringIO(text), dtype=str)):
        assert_array_equal(Encoding.load(data.encoding).features(raw)[:, 0], feature(data, "x"))


@pytest.mark.parametrize("sentinels", [[], [0, -1]])
@pytest.mark.parametrize("days", [1, 300])
def test_more_values_than_are_sampled_stay_distinct(days, sentinels):
    seconds = 1_709_251_200 + np.random.default_rng(1).integers(0, days * 86_400, 20_000)
    values = np.append(np.sort(seconds), np.array(sentinels, np.int64))
    kept = len(np.unique(feature(load(table(values), "y"), "x"))) / len(np.unique(values))
    assert kept > 0.999


def test_timestamps_after_a_placeholder_date_stay_distinct(small_blocks):
    moments = pd.to_datetime(np.sort(np.where(STEPS < 5, 0, 1_709_251_200 + STEPS)), unit="s")
    assert_array_equal(ranks(feature(load(table(moments), "y"), "x")), ranks(moments))


def test_missing_and_infinite_values_keep_their_meaning():
    raw = ["", "NA", "inf", "-inf", *map(str, NARROW["two sentinels"])]
    values = feature(load_text(table(raw).to_csv(index=False), "y"), "x")
    assert_array_equal(values[:4], np.float32([np.nan, np.nan, 1e38, -1e38]))
    assert len(np.unique(values[4:])) == 20


def test_ordinary_columns_keep_their_values():
    random, rows = np.random.default_rng(2), 30_000
    columns = {
        "normal": random.normal(100, 1, rows),
        "latitude": random.normal(40.7, 0.1, rows).round(6),
        "revenue": random.integers(0, 10**9, rows),
        "year": random.integers(1990, 2025, rows),
        "sums": random.integers(0, 9, rows) * 0.1 + random.integers(0, 9, rows) * 0.1,
    }
    data = load(pd.DataFrame({**columns, "y": np.arange(rows) % 2}), "y")
    for name, values in columns.items():
        assert_array_equal(feature(data, name), values.astype(np.float32))


def test_an_encoding_stored_without_knots_gives_the_features_it_gave():
    column = {"name": "x", "kind": "number", "levels": None, "missing": [], "decimal": "."}
    column |= {"unit": "", "date_format": "ISO8601", "origin": 0}
    Path("old.json").write_text(json.dumps({"inputs": [column], "group_by": []}))
    features = Encoding.load("old.json").features(table([20240301, 20240303]))
    assert features.tolist() == [[20240300], [20240304]]


@seed(0)
@given(st.sets(st.integers(-(2**63), 2**63 - 1), min_size=1), st.sets(st.integers(0, 600)))
def test_any_few_whole_numbers_stay_in_strict_order(starts, steps):
    numbers = {min(start + step, 2**63 - 1) for start in list(starts)[:5] for step in steps | {0}}
    raw, sample = pa.array(sorted(numbers)), DistinctSample()
    sample.add(exact(raw, Column("x", "number").values(raw)))
    assert (np.diff(Column("x", "number", knots=sample.knots()).feature(raw)) > 0).all()


def test_the_sample_does_not_depend_on_how_the_rows_are_cut():
    values = np.random.default_rng(3).integers(0, 9000, 20_000).astype(float)
    whole, merged = DistinctSample(), DistinctSample()
    whole.add(values)
    for piece in np.array_split(np.sort(values), 7):
        (sample := DistinctSample()).add(piece)
        merged.add(sample.values)
    assert_array_equal(merged.values, whole.values)


@pytest.mark.parametrize("kind", ["epoch seconds", "floats", "an outlier"])
def test_a_regression_on_a_target_that_float32_merges_is_refused(kind):
    with pytest.raises(InputError, match=r'target "x" varies by only.*Subtract'):
        load(table(NARROW[kind]), "x", task="regression")


def test_long_codes_serve_as_classes_categories_groups_and_periods():
    codes = NARROW["negative codes"]
    frame = table(codes).assign(day=NARROW["yyyymmdd"])
    with pytest.raises(InputError, match=r"15th digit.*classes"):
        load(frame, "x")
    data = load(frame, "x", classes=np.unique(codes).tolist())
    assert [int(data.classes[int(label)]) for label in every_row(data).label] == list(codes)
    assert len(load(frame, "day").classes) == 20
    assert load(frame, "y", categorical=["x"]).features[0].levels == 20
    assert len(load(frame, "y", group_by=["x"]).groups) == 20
    latest = part(load(frame, "y", split={"latest": "day"}), "test")
    assert list(latest.row) == list(np.flatnonzero(STEPS == 19))


@pytest.mark.slow
def test_a_model_learns_single_days_and_so_does_its_logged_copy():
    import mlflow

    frame = pd.DataFrame({"day": NARROW["yyyymmdd"], "y": STEPS % 2})
    keys = {"engines": "local", "libraries": "lightgbm", "workers": 1, "repeats": 1}
    [cell] = boostbench.run(data=frame, target="y", params={"rounds": 30}, **keys).cells
    assert cell.metrics["auc"] == 1
    mlflow.set_tracking_uri(f"sqlite:///{Path.cwd()}/mlflow.db")
    try:
        model = mlflow.pyfunc.load_model(f"runs:/{cell.mlflow_run_id}/model")
    finally:
        mlflow.set_tracking_uri(None)
    assert_array_equal(model.predict(frame[["day"]]).round(), frame.y)
