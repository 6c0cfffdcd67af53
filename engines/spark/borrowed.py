"""A Spark session that belongs to the caller: we run jobs in it, and leave it running."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from boostbench.errors import InputError, Unavailable

_TAG = f"boostbench-{uuid.uuid4().hex}"
_lent: list[Any] = []


@contextmanager
def lending(spark: Any) -> Iterator[None]:
    if _lent:
        raise InputError("Another run in this process is using a Spark session.")
    _lent.append(spark)
    try:
        yield
    finally:
        _lent.clear()


def session() -> Any:
    if not _lent:
        raise Unavailable("This master is for `boostbench.run(..., spark=spark)`. Name another.")
    return _lent[0]


def is_connect(spark: Any) -> bool:
    return type(spark).__module__.startswith("pyspark.sql.connect")


def mark(spark: Any) -> None:
    """Tell the jobs that this thread starts from the owner's."""
    if is_connect(spark):
        spark.addTag(_TAG)
    else:
        spark.sparkContext.addJobTag(_TAG)


def cancel_marked(spark: Any) -> None:
    if is_connect(spark):
        spark.interruptTag(_TAG)
    else:
        spark.sparkContext.cancelJobsWithTag(_TAG)
