"""Which engines get a private network, and what they find inside it."""

import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Barrier, Thread

import psutil
import pytest
from xgboost.tracker import RabitTracker

import boostbench
from boostbench.engines.libraries import Network
from boostbench.engines.libraries.xgboost import adapter
from boostbench.engines.settings import Settings
from boostbench.engines.spark import java
from boostbench.process import isolation, network_namespace
from tests.support.paths import SUPPORT
from tests.support.processes import namespaces_allowed, write_suite

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has these calls.")
private = pytest.mark.skipif(not namespaces_allowed(), reason="The system forbids namespaces.")

INSIDE = """
import socket
assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
with socket.create_server(("", 0)) as server:
    socket.create_connection((socket.gethostname(), server.getsockname()[1])).close()
open("made", "w").close()
"""


@pytest.fixture(autouse=True)
def no_spark_settings(monkeypatch):
    for name in ("HADOOP_CONF_DIR", "SPARK_CONF_DIR", "PYSPARK_SUBMIT_ARGS"):
        monkeypatch.delenv(name, raising=False)


@private
def test_inside_the_host_name_resolves_and_files_belong_to_the_user():
    subprocess.run([*network_namespace.LAUNCHER, sys.executable, "-c", INSIDE], check=True)
    assert Path("made").owner() == Path.cwd().owner()


@private
def test_a_cell_records_its_network(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(SUPPORT))
    engines = {"local": {"type": "local"}, "own": {"class": "faulty_engines:Sound"}}
    suite = write_suite("suite.toml", engines, libraries=["lightgbm"], reference="own")
    cells = boostbench.run(suite, out="out", quiet=True).cells
    networks = {cell.engine: cell.setup.get("network") for cell in cells}
    assert networks == {"local": "private", "own": None}


@private
@pytest.mark.parametrize(
    ("engine", "expected"),
    [
        ({"type": "local"}, True),
        ({"type": "beam", "staging": "/mnt/shared"}, True),
        ({"type": "beam", "staging": "file:///mnt/shared"}, True),
        (
            {"type": "beam", "runner": "PrismRunner", "options": {"prism_location": "http://a"}},
            True,
        ),
        ({"type": "spark-ml", "master": "local-cluster"}, True),
        ({"type": "spark", "conf": {"spark.jars": "file:///a.jar,local:///b.jar"}}, True),
        ({"type": "spark", "conf": {"spark.driver.host": "127.0.0.1"}}, True),
        ({"type": "spark", "conf": {"spark.ui.enabled": False}}, True),
        ({"class": "own:Engine"}, False),
        ({"type": "local", "staging": "s3://bucket/staging"}, False),
        ({"type": "beam", "options": {"temp_location": "gs://bucket/temp"}}, False),
        ({"type": "beam", "runner": "PrismRunner", "options": {"setup_file": "setup.py"}}, False),
        ({"type": "spark", "master": "local-session"}, False),
        ({"type": "spark", "master": "spark://head:7077", "staging": "/mnt/shared"}, False),
        ({"type": "spark", "conf": {"spark.jars.packages": "group:name:1"}}, False),
        ({"type": "spark", "conf": {"spark.eventLog.dir": "hdfs:///logs"}}, False),
        ({"type": "spark", "conf": {"spark.driver.host": "10.0.0.5"}}, False),
        ({"type": "spark", "conf": {"spark.ui.enabled": True}}, False),
    ],
)
def test_only_an_engine_that_needs_the_network_keeps_it(engine, expected):
    assert isolation.possible(Settings.model_validate(engine)) is expected


def test_sparks_defaults_count_but_not_their_comments(monkeypatch, tmp_path):
    monkeypatch.setenv("SPARK_CONF_DIR", str(tmp_path))
    Path("spark-defaults.conf").write_text("# See https://spark.apache.org\n")
    assert not isolation.needs_network(Settings(type="spark"))
    Path("spark-defaults.conf").write_text("spark.jars.packages  group:name:1\n")
    assert isolation.needs_network(Settings(type="spark"))
    assert not isolation.needs_network(Settings(type="beam"))


@private
@pytest.mark.slow
def test_jars_that_are_not_cached_are_asked_for_over_the_network(monkeypatch, tmp_path):
    asked = []

    class EmptyRepository(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(404)

        do_GET = do_HEAD

    monkeypatch.setenv("JAVA_HOME", str(java.ensure_jdk()))
    monkeypatch.setenv("BOOSTBENCH_CACHE", str(tmp_path / "cache"))
    keys = {"engines": ["spark-ml"], "reference": "spark-ml", "libraries": ["lightgbm"]}
    with HTTPServer(("127.0.0.1", 0), EmptyRepository) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("DEFAULT_ARTIFACT_REPOSITORY", f"http://127.0.0.1:{server.server_port}")
        [cell] = boostbench.run(write_suite("suite.toml", {}, **keys), out="out", quiet=True).cells
        server.shutdown()
    assert any("synapseml-lightgbm" in path for path in asked)
    assert cell.status == "unavailable"
    assert "could not be fetched" in cell.reason


def devices():
    """The interface that each of this process's wildcard listeners is bound to, by port."""
    found = {}
    for each in psutil.Process().net_connections("tcp"):
        if each.status == "LISTEN" and each.laddr.ip in ("0.0.0.0", "::"):
            with socket.fromfd(each.fd, each.family, each.type) as copy:
                name = copy.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16)
            found[each.laddr.port] = name.rstrip(b"\0")
    return found


@pytest.mark.parametrize(("loopback", "device"), [(True, b"lo"), (False, b"")])
def test_xgboosts_ranks_on_one_machine_bind_their_ports_to_loopback(loopback, device):
    (tracker := RabitTracker(2, "127.0.0.1", sortby="task")).start()
    addresses, joined = [json.dumps(tracker.worker_args()), ""], Barrier(3, timeout=60)

    def rank(number):
        with adapter._join(Network(number, addresses, 60, loopback), 1):
            joined.wait()
            joined.wait()

    with socket.socket() as other, ThreadPoolExecutor(2) as pool:
        other.bind(("", 0))
        before = devices()
        ranks = pool.map(rank, range(2))
        joined.wait()
        after = devices()
        joined.wait()
        list(ranks)
        assert not other.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16)
    tracker.wait_for()
    assert [after[port] for port in after.keys() - before.keys()] == [device] * 2


def test_an_engine_whose_prepared_data_is_in_an_object_store_keeps_the_network():
    local = Settings(type="local")
    assert not isolation.possible(local, ["s3://bucket/frames/train-0.parquet"])
    assert isolation.possible(local, ["/cache/train.parquet"]) == isolation.allowed()
