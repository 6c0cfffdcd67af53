import numpy as np
import pandas as pd
import pytest

from boostbench.suite import schema
from boostbench.suite.builtin import SUITES
from boostbench.suite.workload import prepare_data
from tests.datasets.tables import load, part


def table(rows=2000):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=["a", "b", "c"])
    return frame.assign(y=(frame.a + random.normal(size=rows) > 0).astype(int))


def series(rows=2000):
    days = pd.date_range("2016-01-01", periods=rows)
    return table(rows).assign(day=days, y=lambda f: f.b.cumsum())


def leaks(frame, **keys):
    return load(frame, "y", **keys).leaks


@pytest.mark.parametrize(
    "columns",
    [
        {"twin": lambda f: f.y.map({0: "stayed", 1: "churned"})},
        {"twin": lambda f: f.y ^ (f.index % 200 == 0)},
        {"twin": lambda f: f.b.where(f.y == 1)},
        {"y": lambda f: (f.index % 40).map("class {}".format), "twin": lambda f: f.index % 40},
        {"y": lambda f: f.a + f.b, "twin": lambda f: np.exp(-f.y) * (1 + f.c / 100)},
    ],
    ids=["text", "a few errors", "missing for one class", "many classes", "an amount"],
)
def test_a_feature_that_gives_the_target_away(columns):
    frame = table().assign(**columns)
    [sentence] = leaks(frame)
    assert sentence.startswith('"twin" alone predicts')
    assert "drop" in sentence
    assert leaks(frame, drop="twin") == []


@pytest.mark.parametrize("keys", [{"folds": 3}, {"split": {"last": 500}}, {"rows": 200}])
def test_a_giveaway_is_found_in_any_split(keys):
    assert len(leaks(table().assign(twin=lambda f: f.y), **keys)) == 1


def test_a_giveaway_of_a_rare_class():
    frame = table(50_000).assign(y=lambda f: f.index % 500 == 0, twin=lambda f: f.y * f.a)
    assert '"twin"' in leaks(frame.assign(twin=frame.twin.abs()))[0]


@pytest.mark.parametrize("copies", [2, 30])
def test_repeated_rows(copies):
    frame = pd.concat([table(600).assign(customer=range(600))] * copies, ignore_index=True)
    data = load(frame, "y", drop="customer")
    [sentence] = data.leaks
    assert "split = { group" in sentence
    seen = (part(data, "test").row % 600).isin(part(data, "train").row % 600)
    assert sentence.startswith(f"About {seen.mean():.0%} of the test rows")
    assert leaks(frame, split={"group": "customer"}) == []


def test_an_oversampled_class():
    frame = table().assign(y=lambda f: f.a + f.b > 2)
    [sentence] = leaks(pd.concat([frame, *[frame[frame.y]] * 5], ignore_index=True))
    assert "repeat a training row" in sentence


@pytest.mark.parametrize(
    "change",
    [
        lambda f: f,
        lambda f: f[::-1].reset_index(drop=True),
        lambda f: f.sample(frac=1, random_state=0, ignore_index=True),
        lambda f: f.assign(day=np.tile(f.day[:200], 10), y=f.a + f.b),
        lambda f: f.assign(day=f.day.dt.strftime("%Y%m%d").astype(int)),
    ],
    ids=["ascending", "descending", "shuffled", "many series", "numbers"],
)
def test_a_random_split_of_a_time_series(change, small_blocks):
    frame = change(series())
    [sentence] = leaks(frame)
    assert 'split = { by = "day", test_from' in sentence
    cut = str(frame.day.sort_values().iloc[1600])
    assert leaks(frame, split={"by": "day", "test_from": cut}) == []


@pytest.mark.parametrize(
    "change",
    [
        lambda f: f.sort_values("y", ignore_index=True).assign(constant=1, sign=lambda f: f.b > 0),
        lambda f: f.round(),
        lambda f: f.round().assign(y=lambda f: f.a + f.b > f.c),
        lambda f: f.mul(f.index % 2, axis=0),
        lambda f: f.assign(signup=series().day.sample(frac=1, random_state=0).to_numpy()),
        lambda f: f.assign(month=f.index // 10 % 12),
        lambda f: f.assign(y=f.a + f.b / 3),
        lambda f: f[:30],
    ],
    ids=["sorted", "few values", "a rule", "zeros", "dates", "seasons", "strong", "tiny"],
)
def test_no_false_alarm(change):
    assert leaks(change(table())) == []


@pytest.mark.slow
@pytest.mark.parametrize("name", SUITES)
def test_the_built_in_suites_have_no_leak(name):
    for workload in schema.load(name).workloads.values():
        assert prepare_data(workload).leaks == []
