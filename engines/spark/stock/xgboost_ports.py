"""Keeps the ports of xgboost.spark's tracker and ranks from other hosts, in a fit on one machine.

Settings and callbacks would be saved with the pipeline, which has to load without boostbench. So
two names in xgboost.spark are replaced while the fit lasts.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from pyspark import cloudpickle
from xgboost.spark import core, utils
from xgboost.tracker import RabitTracker

from boostbench.engines.libraries import loopback

# The stock recipe's workers need not have boostbench.
cloudpickle.register_pickle_by_value(loopback)


@contextmanager
def on_loopback() -> Iterator[None]:
    communicator = utils.CommunicatorContext

    # A local function, so that it is pickled by value with the wrapper's training function.
    def join(*arguments: Any, **keywords: Any) -> Any:
        return loopback.restricted(communicator(*arguments, **keywords))

    # The wrapper takes `spark.driver.host`, which in a borrowed session is an outward address.
    def tracker(**keywords: Any) -> RabitTracker:
        return RabitTracker(**{**keywords, "host_ip": "127.0.0.1"})

    with (
        patch.object(core, "CommunicatorContext", join),
        patch.object(utils, "RabitTracker", tracker),
    ):
        yield
