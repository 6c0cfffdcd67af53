"""Decides which engine processes get a private network, where no other host reaches their ports."""

import os
import re
import subprocess
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from boostbench.engines.settings import Settings
from boostbench.process.network_namespace import LAUNCHER

_URI = re.compile(r"\b(?!file:|local:)[a-z][a-z0-9+]*://", re.I)
# Settings that hold no URI, and yet make Spark connect to a server or wait for a client.
_SPARK_NETWORK = re.compile(
    r"spark\.jars\.packages|--packages|spark\.(metrics\.conf|extraListeners|plugins)"
    r"|spark\.driver\.(host|bindAddress)[\s=]+(?![\s=]|127\.|localhost)"
    r"|spark\.ui\.enabled[\s=]+true|jmxremote|jdwp",
    re.I,
)
# With these, Beam runs pip each time that it submits a pipeline.
_BEAM_NETWORK = {"requirements_file", "setup_file"}
# Beam downloads these once, into its cache.
_BEAM_CACHED = {"prism_location", "flink_job_server_jar"}


def applies(settings: Settings) -> bool:
    """Whether this is a built-in engine with all its workers on this machine."""
    return settings.type is not None and not settings.remote


def possible(settings: Settings, files: Iterable[str] = ()) -> bool:
    """`files` are the prepared data's. Those of a Spark DataFrame may be in an object store."""
    offline = not (needs_network(settings) or any(map(_URI.match, files)))
    return applies(settings) and offline and allowed()


def needs_network(settings: Settings) -> bool:
    if settings.uses_user_session or _URI.match(settings.staging or ""):
        return True
    if settings.on_spark:
        conf = _spark_conf(settings)
        # This names Hadoop's default file system, which Spark opens even for local files.
        hadoop = os.environ.get("HADOOP_CONF_DIR")
        return bool(hadoop or _URI.search(conf) or _SPARK_NETWORK.search(conf))
    values = [value for key, value in settings.options.items() if key not in _BEAM_CACHED]
    return bool(_BEAM_NETWORK & settings.options.keys() or _URI.search(str(values)))


@cache
def allowed() -> bool:
    """Tried in a process of its own: Ubuntu grants the namespace, and then refuses to set it up."""
    return sys.platform == "linux" and not subprocess.run(LAUNCHER, capture_output=True).returncode


def _spark_conf(settings: Settings) -> str:
    """The settings that Spark gets from the suite and from the environment, one to a line."""
    lines = [f"{key} {value}" for key, value in settings.conf.items()]
    lines.append(os.environ.get("PYSPARK_SUBMIT_ARGS", ""))
    folder = os.environ.get("SPARK_CONF_DIR")
    if folder and (defaults := Path(folder, "spark-defaults.conf")).is_file():
        lines += defaults.read_text(errors="replace").splitlines()
    return "\n".join(line for line in lines if not line.lstrip().startswith("#"))
