import json
import os
import shutil
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import pyspark
import pytest

from boostbench.engines.spark import java
from tests.cluster import runs, supplies
from tests.cluster.hosts import NAMES, Host
from tests.support.processes import until


@pytest.fixture(scope="session")
def hosts(tmp_path_factory):
    tools = all(map(shutil.which, ["unshare", "nsenter", "ip", "ss"]))
    if sys.platform != "linux" or os.geteuid() != 0 or not tools:
        pytest.skip("needs root on Linux, with util-linux and iproute2")
    root, made = tmp_path_factory.mktemp("hosts"), {}
    with ExitStack() as stack:
        for name in NAMES:
            try:
                made[name] = stack.enter_context(closing(Host(name, root, made.get("store"))))
            except PermissionError as error:
                pytest.skip(str(error))
            made[name].variables["JAVA_HOME"] = str(java.ensure_jdk())
        yield SimpleNamespace(**made, workers=[made["one"], made["two"]], root=root)


@pytest.fixture
def folder(hosts, tmp_path):
    """A working folder on the driver's disk, which no other host sees."""
    (made := hosts.driver.folder / tmp_path.name).mkdir()
    yield made
    hosts.driver.end()


@pytest.fixture(scope="session")
def bucket(hosts):
    keys = [{"accessKey": runs.KEY, "secretKey": runs.SECRET}]
    user = {"name": "tester", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
    (hosts.store.folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    options = "-ip=store -dir=/tmp -s3 -s3.config=/tmp/s3.json -master.volumeSizeLimitMB=64"
    options += " -master.telemetry=false -master.electionTimeout=1s -volume.max=50"
    # It keeps sockets under fixed names in /tmp, so it gets one of its own.
    script = (
        f"mount -t tmpfs none /tmp && cp s3.json /tmp && exec {supplies.weed()} server {options}"
    )
    hosts.store.start("unshare", "--mount", "sh", "-c", script, log="weed.log")
    until(lambda: hosts.store.listens(8333))
    code = "import sys, pyarrow.fs as f; f.FileSystem.from_uri(sys.argv[1])[0].create_dir('bench')"
    hosts.driver.run(sys.executable, "-c", code, runs.s3("") + "&allow_bucket_creation=true")


@pytest.fixture(scope="module")
def standalone(hosts, bucket):
    """The settings for a Spark cluster of two one-core workers, whose Python lacks boostbench."""
    home = Path(pyspark.__file__).parent
    python = supplies.python(
        hosts.root / f"executor-{len(list(hosts.root.iterdir()))}", supplies.OURS
    )
    assert "No module" in hosts.one.run(python, "-c", "import boostbench", code=1)
    before = hosts.store.processes()
    variables = {"SPARK_HOME": home, "SPARK_DAEMON_JAVA_OPTS": "-XX:TieredStopAtLevel=1"}
    launch, master = home / "bin" / "spark-class", "spark://store:7077"
    deploy = "org.apache.spark.deploy"
    hosts.store.start(launch, f"{deploy}.master.Master", log="master.log", **variables)
    until(lambda: hosts.store.listens(7077))
    for host in hosts.workers:
        options = ["--cores", 1, "--memory", "2g", "--work-dir", host.folder / "work", master]
        host.start(launch, f"{deploy}.worker.Worker", *options, log="worker.log", **variables)
    log = hosts.store.folder / "master.log"
    until(lambda: log.read_text().count("Registering worker") >= 2)
    # Short jobs gain nothing from the JVM's second compiler, and here all hosts share the cores.
    conf = {
        f"spark.{jvm}.extraJavaOptions": "-XX:TieredStopAtLevel=1" for jvm in ("driver", "executor")
    }
    conf["spark.pyspark.python"] = str(python)
    yield {"type": "spark", "master": master, "staging": runs.s3("staging"), "conf": conf}
    for host in hosts.workers:
        host.end()
    hosts.store.end(spared=before)
    log.unlink()
