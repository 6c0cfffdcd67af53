"""The installed versions and the cores that this process has."""

import os
import platform
from importlib.metadata import PackageNotFoundError, version

import psutil

PACKAGES = [
    "boostbench",
    "xgboost",
    "lightgbm",
    "apache-beam",
    "pyspark",
    "synapseml",
    "pyarrow",
    "numpy",
    "pandas",
]


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in PACKAGES:
        try:
            found[package] = version(package)
        except PackageNotFoundError:
            continue
    return found


def cores() -> int:
    """The number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if psutil.LINUX else os.cpu_count() or 1
