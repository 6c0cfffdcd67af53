"""Each patch to a private part of Beam, gRPC, Spark or xgboost.spark takes effect."""

import subprocess
import sys
import tomllib
import zipfile
import zipimport
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from boostbench.engines.spark import java
from boostbench.engines.spark import patches as spark_patches

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("engine", "package"), [("beam", "apache-beam"), ("spark", "pyspark"), ("spark", "xgboost")]
)
def test_the_patches_state_the_projects_version_bound(engine, package):
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    [bound] = [each for each in required if each.startswith(f"{package}>")]
    words = (ROOT / "engines" / engine / "patches.py").read_text().split()
    assert bound in [word.rstrip(",") for word in words]


def test_beams_servers_listen_on_loopback(monkeypatch):
    import grpc
    from apache_beam.runners.portability.fn_api_runner.worker_handlers import ExternalWorkerHandler

    from boostbench.engines.beam import patches

    server = grpc.server(ThreadPoolExecutor(1))
    # These also fail if a name is gone, and undo the patch afterwards.
    monkeypatch.setattr(type(server), "add_insecure_port", type(server).add_insecure_port)
    monkeypatch.setattr(ExternalWorkerHandler, "host_from_worker", None)
    patches.listen_on_loopback()
    port = server.add_insecure_port("[::]:0")
    server.start()
    [bound] = [c.laddr.ip for c in psutil.Process().net_connections() if c.laddr.port == port]
    server.stop(None)
    assert bound.removeprefix("::ffff:") == "127.0.0.1"
    assert ExternalWorkerHandler.host_from_worker(None) == "127.0.0.1"


def test_beams_profiler_wakes_sooner(monkeypatch):
    from apache_beam.runners.worker.statesampler import StateSampler
    from apache_beam.utils.counters import CounterFactory

    from boostbench.engines.beam import patches

    monkeypatch.setattr(StateSampler.__init__, "__defaults__", StateSampler.__init__.__defaults__)
    before = StateSampler("stage", CounterFactory()).sampling_period_ms
    patches.shorten_profiler_period()
    assert StateSampler("stage", CounterFactory()).sampling_period_ms == 10 < before


def test_pipelines_share_one_job_server():
    from apache_beam.options.pipeline_options import PipelineOptions
    from apache_beam.runners.portability.job_server import EmbeddedJobServer
    from apache_beam.runners.portability.portable_runner import PortableRunner

    from boostbench.engines.beam import patches

    made = []

    class Embedded(PortableRunner):
        def default_job_server(self, options):
            made.append(EmbeddedJobServer())
            return made[-1]

    runner, options = Embedded(), PipelineOptions([])
    patches.start_shared_job_server(runner, options)
    for _ in range(2):
        runner.create_job_service(options)
    assert len(made) == 1


def test_zip_importers_are_forgotten(monkeypatch):
    zipfile.ZipFile("code.zip", "w").close()
    cache = {"code.zip": zipimport.zipimporter("code.zip"), "other": None}
    monkeypatch.setattr(sys, "path_importer_cache", cache)
    spark_patches.forget_zip_importers()
    assert list(cache) == ["other"]


def test_xgboost_sparks_tracker_is_on_loopback_only_during_a_fit():
    from xgboost.collective import CommunicatorContext
    from xgboost.spark import core, utils

    before = core.CommunicatorContext, utils.RabitTracker
    with spark_patches.xgboost_on_loopback():
        assert core.CommunicatorContext is not before[0]
        (tracker := utils.RabitTracker(n_workers=1, host_ip="127.0.0.2")).start()
        with CommunicatorContext(**tracker.worker_args()):
            assert tracker.worker_args()["dmlc_tracker_uri"] == "127.0.0.1"
        tracker.wait_for(30)
    assert (core.CommunicatorContext, utils.RabitTracker) == before


IN_A_SESSION = """
from pyspark.sql import SparkSession
from boostbench.engines.spark import patches

spark = SparkSession.builder.master("local[3]").config("spark.ui.enabled", False).getOrCreate()
assert (patches.task_slots(spark), patches.executor_count(spark)) == (3, 1)
assert patches.has_java_class(spark, "org.apache.spark.ml.Pipeline")
assert not patches.has_java_class(spark, "org.apache.spark.ml.Missing")
"""


@pytest.mark.slow
def test_the_jvm_reports_its_slots_executors_and_classes(monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(java.ensure_jdk()))
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    subprocess.run([sys.executable, "-c", IN_A_SESSION], check=True)
