import os
import sys

import pytest

from boostbench.engines.cores import kept_apart
from boostbench.engines.job import Job

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has these calls.")


def state():
    return os.sched_getaffinity(0), os.sched_getscheduler(0)


def inside(rank, **job):
    before = state()
    with kept_apart(Job.model_construct(**job), rank):
        during = state()
    assert state() == before
    return during


def test_ranks_on_one_machine_share_its_cores_out():
    cores = os.sched_getaffinity(0)
    if len(cores) < 2:
        pytest.skip("It takes two cores.")
    (first, _), (second, _) = (inside(rank, workers=2) for rank in range(2))
    assert first | second == cores
    assert not first & second


@pytest.mark.parametrize(
    "job",
    [
        {"workers": 1},
        {"workers": 10_000},
        {"workers": 2, "threads": 2},
        {"workers": 2, "loopback": False},
    ],
)
def test_other_ranks_keep_all_cores(job):
    assert inside(0, **job)[0] == os.sched_getaffinity(0)


def test_a_failed_fit_leaves_the_thread_as_it_was():
    before = state()
    with pytest.raises(ZeroDivisionError), kept_apart(Job.model_construct(workers=2), 0):
        raise ZeroDivisionError
    assert state() == before
