"""A Spark session that belongs to the caller: we run jobs in it, and leave it running."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from boostbench.errors import InputError, Unavailable

_TAG = f"boostbench-{uuid.uuid4().hex}"
_lent: list[Any] = []


@contextmanager
def use_session(spark: Any) -> Iterator[None]:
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


@contextmanager
def configured(spark: Any, conf: Mapping[str, Any]) -> Iterator[None]:
    """Apply SQL settings, and then put the owner's back."""
    before = {key: spark.conf.get(key, None) for key in conf}
    try:
        for key, value in conf.items():
            spark.conf.set(key, str(value))
        yield
    finally:
        for key, value in before.items():
            if value is None:
                spark.conf.unset(key)
            else:
                spark.conf.set(key, value)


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
