import json

import pytest

from boostbench.errors import InputError
from boostbench.reports.analysis.matching import Run
from boostbench.reports.pages import answer, run, several_runs
from tests.reports.made_up import cell, failed, results, suite


def read(made):
    return json.loads(answer.as_json(made))


def test_each_pair_of_engines_is_listed_warm_and_cold():
    made = suite(["late"])
    found = read(made)
    assert list(found) == ["engines", "libraries"]
    pairs = {(e["library"], frozenset((e["a"], e["b"])), e["time"]) for e in found["engines"]}
    assert len(pairs) == len(found["engines"]) == 2 * 3 * 2
    entry = next(e for e in found["engines"] if (e["a"], e["b"]) == ("local", "beam"))
    low, high = entry.pop("interval")
    assert low < entry.pop("ratio") == pytest.approx(2.76 / 3.34, 0.01)
    assert high < 1
    assert entry == {
        "workload": "late",
        "library": "xgboost",
        "workers": 2,
        "a": "local",
        "b": "beam",
        "time": "warm",
        "verdict": "faster",
    }
    interval = pytest.approx([-0.00081, 0.00081], abs=1e-5)
    assert found["libraries"] == [
        {"workload": "late", "metric": "auc", "gap": 0, "interval": interval, "verdict": "same"}
    ]


def test_only_what_was_measured_and_may_be_ranked_is_listed():
    cells = cell("local", size=9), cell("beam", size=9), cell("dask", size=9, verdict="different")
    [entry] = read(results(*cells, failed(size=9), suite={"cold": True}))["engines"]
    assert ({entry["a"], entry["b"]}, entry["time"], entry["size"]) == (
        {"local", "beam"},
        "cold",
        9,
    )


def test_it_is_rebuilt_with_the_report_and_never_replaces_the_users_file(tmp_path):
    made, file = results(failed()), tmp_path / "answer.json"
    file.write_text('{"answer": 42}')
    with pytest.raises(InputError, match=r"answer\.json was not written by boostbench"):
        run.write(made, tmp_path)
    file.write_bytes(answer.as_json(suite()))
    run.write(made, tmp_path)
    assert json.loads(file.read_text()) == {"engines": [], "libraries": []}
    several_runs.write([Run("run 1", "a", made), Run("run 2", "b", made)], [], tmp_path)
    assert not file.exists()
