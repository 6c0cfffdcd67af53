import sys
from contextlib import contextmanager

import pytest

from boostbench.engines.spark import java


@contextmanager
def local_session(conf):
    """A session with two slots, as a notebook would have."""
    from pyspark.sql import SparkSession

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAVA_HOME", str(java.ensure_jdk()))
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        conf = {"spark.ui.enabled": False} | conf
        with SparkSession.builder.master("local[2]").config(map=conf).getOrCreate() as session:
            yield session
