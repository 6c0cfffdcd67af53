from pathlib import Path

import pytest

import boostbench
from boostbench.conformance import Conformance
from boostbench.reports.analysis import ranking


@pytest.mark.slow
class TestDaskEngine(Conformance):
    engine = {"class": "dask_engine:DaskEngine"}
    libraries = ["xgboost"]
    early_stopping = True


@pytest.mark.slow
def test_the_dask_engine_is_ranked_with_the_built_in_ones(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    suite = Path(__file__).with_name("dask_engine.toml")
    results = boostbench.run(suite, engines=["dask"], rows=20_000, out="out", quiet=True)
    [group] = ranking.comparison_groups(results)
    assert {cell.engine for cell in group.ranked} == {"local", "dask"}
    assert results.cells[1].parity.verdict in ("identical", "equivalent")
    assert "dask" in Path("out/report.md").read_text().partition("\n## ")[0]
