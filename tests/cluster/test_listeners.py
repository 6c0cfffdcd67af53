"""A run on one test host opens no port that another test host can reach."""

import os
import re
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from boostbench.engines.spark.stock import synapseml
from tests.support.processes import BOOSTBENCH, cells, small, sockets, until, write_suite

pytestmark = pytest.mark.cluster

CONNECT = """
import socket, sys
for port in sys.stdin:
    with socket.socket() as attempt:
        attempt.settimeout(5)
        print(attempt.connect_ex((sys.argv[1], int(port))) == 0, flush=True)
"""
LISTEN = "import socket, time; held = socket.create_server(('', 9000)); time.sleep(600)"
NOTEBOOK = """
import os, sys, boostbench
from pyspark.sql import SparkSession

os.environ["PYSPARK_PYTHON"] = sys.executable
spark = SparkSession.builder.master("local[2]").getOrCreate()
boostbench.run(sys.argv[1], spark=spark, out="out")
"""
# As in Docker, whose root lacks this capability.
NO_NAMESPACES = ["setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin"]
# Far more than a start-up sends over any one connection.
BOOSTING_SEGMENTS = 10_000


@pytest.fixture
def reaches(hosts, folder):
    """Says whether another host can connect to a port of the driver."""
    command = hosts.one.in_network(sys.executable, "-c", CONNECT, hosts.driver.address)
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as client:

        def attempt(port):
            print(port, file=client.stdin, flush=True)
            return {"True\n": True, "False\n": False}[client.stdout.readline()]

        # A port that is open has to be found open.
        hosts.driver.start(sys.executable, "-c", LISTEN, log="listen.log")
        until(lambda: attempt(9000))
        hosts.driver.end()
        until(lambda: not hosts.driver.processes())
        yield attempt


def start(hosts, folder, *command):
    cache = os.environ["BOOSTBENCH_CACHE"]
    return hosts.driver.start(*command, log="run.log", cwd=folder, BOOSTBENCH_CACHE=cache)


def listeners(processes):
    return {each for process in processes for each in sockets(process) if each.listening}


@pytest.mark.parametrize("engines", [["local", "beam", "spark"], ["beam-rows"], ["spark-ml"]])
def test_no_port_of_a_run_can_be_reached(hosts, folder, reaches, engines):
    # The test hosts have no route to Maven Central.
    if "spark-ml" in engines:
        synapseml.fetch_jars()
    keys = {"engines": engines, "workers": [2], "workloads": small(rounds=100)}
    suite = write_suite(folder / "suite.toml", {}, **keys)
    harness, tried = start(hosts, folder, BOOSTBENCH, "run", suite, "--out", "out"), set()
    while harness.poll() is None:
        for listener in listeners(hosts.driver.processes()):
            assert not reaches(listener.local[1]), listener
            tried.add(listener)
        time.sleep(0.05)
    assert harness.returncode == 0, (folder / "run.log").read_text()
    assert tried
    if engines != ["beam-rows"]:
        assert any(listener.local[0].is_unspecified for listener in tried)
    done = cells(folder / "out")
    assert {(cell["engine"], cell["library"]) for cell in done} >= {
        (engine, library) for engine in engines for library in ("xgboost", "lightgbm")
    }
    assert {(cell["status"], cell["setup"].get("network")) for cell in done} == {("ok", "private")}


def endless_suite(folder, engine, library):
    keys = {"engines": [engine], "reference": engine, "libraries": [library], "workers": [2]}
    workloads = small(rounds=10**6, rows=20_000)
    return write_suite(folder / "suite.toml", {}, workloads=workloads, **keys)


def await_boosting(hosts, folder, harness):
    """Wait until the ranks are past their handshake, and exchange histograms."""

    def boosting():
        assert harness.poll() is None, (folder / "run.log").read_text()
        # An earlier test's connections linger for a while, as they close.
        command = hosts.driver.in_network("ss", "-Htin", "state", "established")
        said = subprocess.check_output(command, text=True) if cells(folder / "out") else ""
        return any(int(n) > BOOSTING_SEGMENTS for n in re.findall(r"data_segs_out:(\d+)", said))

    until(boosting, 900)


@pytest.mark.parametrize(
    ("engine", "library"),
    [
        ("beam", "xgboost"),
        ("spark", "xgboost"),
        ("spark-ml", "xgboost"),
        ("spark-ml", "lightgbm"),
    ],
)
def test_without_namespaces_no_port_stays_open(hosts, folder, reaches, engine, library):
    if (engine, library) == ("spark-ml", "lightgbm"):
        synapseml.fetch_jars()
    hosts.driver.run(*NO_NAMESPACES, "unshare", "--net", "true", code=1)
    suite = endless_suite(folder, engine, library)
    harness = start(hosts, folder, *NO_NAMESPACES, BOOSTBENCH, "run", suite, "--out", "out")
    await_boosting(hosts, folder, harness)
    found = listeners(hosts.driver.processes())
    assert found
    assert not [listener for listener in found if reaches(listener.local[1])]


def test_without_namespaces_a_run_finishes_and_says_so(hosts, folder):
    suite = write_suite(folder / "suite.toml", {"beam": {"type": "beam"}}, workers=[2])
    hosts.driver.run(*NO_NAMESPACES, BOOSTBENCH, "run", suite, "--out", "out", cwd=folder)
    states = {(cell["status"], cell["setup"].get("network")) for cell in cells(folder / "out")}
    assert states == {("ok", "shared")}


@pytest.mark.parametrize("engine", ["spark", "spark-ml"])
def test_a_fit_in_a_borrowed_session_adds_no_open_port(hosts, folder, reaches, engine):
    suite = endless_suite(folder, engine, "xgboost")
    await_boosting(hosts, folder, start(hosts, folder, sys.executable, "-c", NOTEBOOK, suite))
    # The JVM's ports are the session's own, as its owner has set them.
    pythons = []
    for process in hosts.driver.processes():
        with suppress(psutil.NoSuchProcess):
            if process.name() != "java":
                pythons.append(process)
    found = listeners(pythons)
    assert sum(listener.local[0].is_unspecified for listener in found) == 2
    assert not [listener for listener in found if reaches(listener.local[1])]
