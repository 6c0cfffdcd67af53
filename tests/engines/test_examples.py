import subprocess
import sys
from pathlib import Path

import lightgbm
import pytest
import xgboost
from sklearn.metrics import r2_score

from boostbench.conformance import tables
from boostbench.engines.spark import java
from tests.support.measuring import first_samples

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture
def table(monkeypatch):
    monkeypatch.setenv("BOOSTBENCH_HOST", "127.0.0.1")
    table = tables.amounts().drop(columns="w")
    table.to_parquet("table.parquet")
    return table


def run(script):
    command = [sys.executable, EXAMPLES / script, "table.parquet", "amount", "staging"]
    return subprocess.run(
        command, check=True, stdout=subprocess.PIPE, text=True, timeout=300
    ).stdout


@pytest.mark.slow
def test_a_beam_pipeline_of_ones_own_trains_a_model(table):
    run("train_on_beam.py")
    model = lightgbm.Booster(model_file=Path("staging/model-uri").read_text().strip())
    assert r2_score(table["amount"], model.predict(table[list("abcd")].to_numpy("f"))) > 0.95


@pytest.mark.slow
def test_a_spark_job_of_ones_own_trains_a_model(table, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(java.ensure_jdk()))
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    model = xgboost.Booster(model_file=run("train_on_spark.py").splitlines()[-1])
    assert r2_score(table["amount"], model.inplace_predict(table[list("abcd")].to_numpy())) > 0.95


def test_an_engine_of_ones_own_is_scored_and_judged():
    cell = first_samples(EXAMPLES / "my_engine.toml")["xgboost", "mine", 2]
    assert (cell.parity.verdict, cell.trees) == ("identical", 100)
    assert cell.metrics["auc"] > 0.98
    assert xgboost.Booster(model_file=cell.model).num_boosted_rounds() == 100
