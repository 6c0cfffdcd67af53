import os
import sys

import pytest

from boostbench.engines.libraries import Network
from boostbench.engines.libraries.affinity import pin_to_cores

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has these calls.")


def apart(rank, world=2, threads=1, loopback=True):
    return pin_to_cores(Network(rank, [""] * world, 1, loopback), threads)


def state():
    return os.sched_getaffinity(0), os.sched_getscheduler(0)


def inside(rank, **how):
    before = state()
    with apart(rank, **how):
        cores, policy = state()
    assert state() == before
    # Held to one core as a batch task, a rank would wait out each turn of a busy neighbour.
    assert policy == before[1]
    return cores


def test_ranks_on_one_machine_share_its_cores_out():
    cores = os.sched_getaffinity(0)
    if len(cores) < 2:
        pytest.skip("It takes two cores.")
    assert inside(0) | inside(1) == cores
    assert not inside(0) & inside(1)


@pytest.mark.parametrize("how", [{"world": 10_000}, {"threads": 2}, {"loopback": False}])
def test_other_ranks_keep_all_cores(how):
    assert inside(0, **how) == os.sched_getaffinity(0)


def test_a_failed_fit_leaves_the_thread_as_it_was():
    before = state()
    with pytest.raises(ZeroDivisionError), apart(0):
        raise ZeroDivisionError
    assert state() == before
