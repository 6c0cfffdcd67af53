"""Spark standalone, with a master, two workers and the driver on four hosts."""

import json
import sys

import pytest

from tests.cluster import runs
from tests.support.processes import BOOSTBENCH, cells, write_suite

pytestmark = pytest.mark.cluster

UPLOAD = """
import sys, numpy as np, pyarrow as pa, pyarrow.parquet as pq
x = np.random.default_rng(0).normal(size=(3, 3000))
pq.write_table(pa.table({"a": x[0], "b": x[1], "y": x[0] * x[1] + x[2] > 0}), sys.argv[1])
"""
NOTEBOOK = """
import json, os, sys, boostbench
from pyspark.sql import SparkSession

engine = json.loads(sys.argv[1])
os.environ["PYSPARK_PYTHON"] = engine["conf"]["spark.pyspark.python"]
spark = SparkSession.builder.master(engine["master"]).config(map=engine["conf"]).getOrCreate()
frame = spark.range(3000, numPartitions=3).selectExpr(
    "sin(id) as a", "concat('c', id % 7) as kind", "sin(id) + id % 7 / 7 > 0.5 as y"
)
boostbench.run(
    data=frame, target="y", spark=spark, staging=engine["staging"], out="out",
    engines="spark", libraries="xgboost", repeats=1, params={"rounds": 3},
)
assert frame.count() == 3000
"""


def test_both_libraries_train_on_two_hosts_from_an_object_store(hosts, standalone, folder):
    hosts.driver.run(sys.executable, "-c", UPLOAD, source := runs.s3("source/table.parquet"))
    workloads = {"table": {"data": source, "target": "y", "params": {"rounds": 5}}}
    suite = write_suite(folder / "suite.toml", {"far": standalone}, workloads=workloads)
    hosts.driver.run(BOOSTBENCH, "run", suite, "--out", "out", cwd=folder)
    for cell in runs.check_two_hosts(folder, "far", ["xgboost", "lightgbm"]):
        assert cell.setup["master"] == "spark://store:7077"


def test_a_notebook_lends_its_session_and_a_dataframe(hosts, standalone, folder):
    hosts.driver.run(sys.executable, "-c", NOTEBOOK, json.dumps(standalone), cwd=folder)
    runs.check_two_hosts(folder, "spark", ["xgboost"])


def test_more_workers_than_the_cluster_has_slots(hosts, standalone, folder):
    keys = {"reference": "far", "libraries": ["lightgbm"], "workers": [4]}
    suite = write_suite(folder / "suite.toml", {"far": standalone}, **keys)
    hosts.driver.run(BOOSTBENCH, "run", suite, "--out", "out", cwd=folder, code=1)
    assert "need 4 task slots, and spark://store:7077 has 2" in cells(folder / "out")[0]["reason"]
