"""`spark-ml` and `spark` in sessions that are not shaped as ours are."""

from pathlib import Path

import numpy as np
import pytest

import boostbench
from boostbench.engines.libraries import library
from boostbench.engines.spark import user_session
from boostbench.errors import InputError
from tests.engines.libraries.test_weights import STOPPING, contrary_table
from tests.support.measuring import first_samples, predictions
from tests.support.spark import local_session

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def spark():
    with local_session({"spark.sql.shuffle.partitions": 77}) as session:
        yield session


def test_synapseml_on_one_executor_gets_all_cores_and_predicts_with_the_model_that_it_saves():
    keys = {"engines": "spark-ml", "libraries": "lightgbm", "lightgbm": {"min_data_in_bin": 5}}
    keys["engine"] = {"spark-ml": {"master": "local"}}
    table = contrary_table()
    cell = first_samples(data=table, **keys, **STOPPING)["lightgbm", "spark-ml", 2]
    assert cell.status == "ok", cell.reason
    assert 10 < cell.trees < 200
    assert cell.params["numThreads"] == 2
    assert "It cannot be given feature_pre_filter, min_data_in_bin." in cell.caveats
    assert "min_data_in_bin" not in cell.params["passThroughArgs"]
    predicted = predictions(cell)["prediction"]
    saved = library("lightgbm").load(Path(cell.model).read_bytes(), 1)
    features = table.loc[predicted.index, ["x", "noise"]].to_numpy(np.float32)
    np.testing.assert_allclose(predicted, saved.predict(features), atol=1e-6)


def test_more_threads_than_a_task_has_cores_are_refused(spark):
    with pytest.raises(InputError, match=r"spark\.task\.cpus = 2"):
        boostbench.run("quick", spark=spark, engines="spark", threads=2, workers=1)


def test_a_session_without_synapsemls_jars_is_told_how_to_get_them(spark):
    from boostbench.engines.spark.stock import synapseml
    from boostbench.errors import Unavailable

    with pytest.raises(Unavailable, match=r"spark\.jars\.packages"):
        synapseml.check(spark)


def test_a_users_session_has_our_partitions_only_while_we_use_it(spark):
    keys = ["spark.sql.shuffle.partitions", "spark.sql.files.minPartitionNum"]
    with user_session.temporary_conf(spark, dict.fromkeys(keys, 3)):
        assert [spark.conf.get(key) for key in keys] == ["3", "3"]
    assert [spark.conf.get(key, None) for key in keys] == ["77", None]
