"""The conformance tests in a second environment, with Spark 4."""

import re
from pathlib import Path

import pytest

from tests.cluster import supplies
from tests.cluster.runs import s3
from tests.support.processes import BOOSTBENCH, until

pytestmark = pytest.mark.cluster

TESTS = """
from tests.engines import test_conformance

class TestSpark4(test_conformance.FastPath):
    engine = {engine!r}

    def test_it_is_spark_4(self, awkward):
        assert awkward.cell.setup["spark"].startswith("4.")
        assert awkward.cell.setup["master"] == {master!r}
"""


@pytest.fixture(scope="module")
def python(hosts):
    return supplies.python(hosts.root / "spark4", supplies.spark4(), boostbench=True)


def conform(hosts, python, folder, engine, master):
    (folder / "test_it.py").write_text(TESTS.format(engine=engine, master=master))
    checkout = Path(__file__).parents[2]
    # Only `tests`, since the checkout's other folders would pass for packages too.
    (folder / "tests").symlink_to(checkout / "tests")
    said = hosts.driver.run(python, "-m", "pytest", "-qx", "-rs", "test_it.py", cwd=folder)
    assert re.fullmatch(r"\d+ passed(, \d+ warnings?)? in .*", said.splitlines()[-1]), said


def test_spark_4_conforms(hosts, python, folder):
    conform(hosts, python, folder, {"type": "spark"}, "local[2]")


def test_spark_connect_conforms_on_a_server_without_boostbench(hosts, bucket, python, folder):
    theirs = supplies.python(hosts.root / "connect", supplies.spark4(), supplies.OURS)
    home = supplies.spark4() / "pyspark"
    options = "--master local[2] --conf spark.ui.enabled=false"
    options += " --class org.apache.spark.sql.connect.service.SparkConnectServer"
    options += f" --conf spark.connect.grpc.binding.address={hosts.one.address}"
    variables = {"SPARK_HOME": home, "PYSPARK_PYTHON": theirs}
    hosts.one.start(home / "bin/spark-submit", *options.split(), log="connect.log", **variables)
    try:
        until(lambda: hosts.one.listens(15002))
        engine = {"type": "spark", "master": "sc://one", "staging": s3("staging")}
        conform(hosts, python, folder, engine, "Spark Connect")
    finally:
        hosts.one.end()


def test_doctor_names_the_spark_that_synapseml_needs(hosts, python, folder):
    command = [python, BOOSTBENCH, "doctor", "--engines", "spark-ml", "--libraries", "lightgbm"]
    said = hosts.driver.run(*command, cwd=folder, code=1)
    assert re.search(r"FAULT jars: .* has 2\.13\. PySpark 3\.5 with SynapseML 1\.1\.3 works", said)
