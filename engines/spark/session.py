"""Starts the Spark session of a cell. `spark` and `spark-ml` get the same one."""

import os
import re
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from tempfile import gettempdir

import pyspark
from pyspark.sql import SparkSession

from boostbench.engines.job import Job
from boostbench.engines.settings import Scalar, Settings

# A ceiling for each JVM, not a reservation. Spark's 1 GB is too little for the stock recipe.
HEAP_MB = 4096
# Executors in processes of their own on this machine, as many as the cell has workers.
LOCAL_CLUSTER = "local-cluster"


def start(settings: Settings, job: Job, extra: Mapping[str, Scalar] = {}) -> SparkSession:
    master = settings.master or "local"
    if master == "local":
        master = f"local[{job.cores}]"
    elif master == LOCAL_CLUSTER:
        master = f"{LOCAL_CLUSTER}[{job.workers},{job.threads},{HEAP_MB}]"
    conf: dict[str, Scalar] = {
        "spark.app.name": "boostbench",
        "spark.master": master,
        "spark.task.cpus": job.threads,
        "spark.driver.memory": f"{HEAP_MB}m",
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        # Spark would look for slots 40 times, 15 s apart. `start` has waited for them already.
        "spark.scheduler.barrier.maxConcurrentTasksCheck.maxFailures": 1,
        "spark.scheduler.barrier.maxConcurrentTasksCheck.interval": "1s",
        "spark.stage.maxConsecutiveAttempts": 1,
    }
    if not settings.remote:
        conf |= _on_this_machine(master)
    builder = SparkSession.builder.config(map={**conf, **extra, **settings.conf})
    spark = builder.getOrCreate()
    _await_slots(spark, job)
    return spark


def _on_this_machine(master: str) -> dict[str, Scalar]:
    os.environ["SPARK_LOCAL_IP"] = os.environ["SPARK_LOCAL_HOSTNAME"] = "127.0.0.1"
    os.environ["PYSPARK_PYTHON"] = sys.executable
    # Another Spark on the machine would not match this PySpark.
    home = Path(pyspark.__file__).parent
    os.environ["SPARK_HOME"] = str(home)
    if master.startswith(LOCAL_CLUSTER):
        # Its workers keep their files under SPARK_HOME, which is no place for them.
        stand_in = Path(gettempdir(), "spark-home")
        stand_in.mkdir(exist_ok=True)
        for name in ("bin", "jars", "python"):
            (stand_in / name).symlink_to(home / name)
        os.environ["SPARK_HOME"] = str(stand_in)
        os.environ["SPARK_SCALA_VERSION"] = scala_version()
    return {
        "spark.executor.memory": f"{HEAP_MB}m",
        "spark.local.dir": gettempdir(),
        "spark.sql.warehouse.dir": str(Path(gettempdir(), "warehouse")),
    }


def described(spark: SparkSession) -> dict[str, str]:
    return {"master": str(spark.sparkContext.master), "spark": spark.version}


def scala_version() -> str:
    [core] = Path(pyspark.__file__).with_name("jars").glob("spark-core_*.jar")
    return re.split("[_-]", core.name)[2]


def _await_slots(spark: SparkSession, job: Job) -> None:
    """Executors are part of start-up, and too few of them is an error, not a wait."""
    context = spark.sparkContext
    scala = context._jsc.sc()
    profile = scala.resourceProfileManager().resourceProfileFromId(0)
    began, fixed = time.monotonic(), re.match(r"local(\[|$)", str(context.master))
    while (slots := scala.maxNumConcurrentTasks(profile)) < job.workers:
        if fixed or time.monotonic() - began > job.deadline:
            raise RuntimeError(
                f"{job.workers} workers need {job.workers} task slots, and {context.master} has "
                f"{slots}. Ask for fewer workers, or give Spark more cores."
            )
        time.sleep(0.05)
