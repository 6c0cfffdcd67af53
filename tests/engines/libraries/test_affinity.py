import os
import sys

import pytest

from boostbench.engines.libraries import Network
from boostbench.engines.libraries.affinity import pin_to_cores

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has these calls.")


def pinned(rank, world=2, threads=1, loopback=True):
    return pin_to_cores(Network(rank, [""] * world, 1, loopback), threads)


def inside(rank, **options):
    before = os.sched_getaffinity(0)
    with pinned(rank, **options):
        cores = os.sched_getaffinity(0)
    assert os.sched_getaffinity(0) == before
    return cores


def test_ranks_on_one_machine_get_separate_cores():
    cores = os.sched_getaffinity(0)
    if len(cores) < 2:
        pytest.skip("It takes two cores.")
    assert inside(0) | inside(1) == cores
    assert not inside(0) & inside(1)


@pytest.mark.parametrize("options", [{"world": 10_000}, {"threads": 2}, {"loopback": False}])
def test_other_ranks_keep_all_cores(options):
    assert inside(0, **options) == os.sched_getaffinity(0)


def test_a_failed_fit_restores_the_affinity():
    before = os.sched_getaffinity(0)
    with pytest.raises(ZeroDivisionError), pinned(0):
        raise ZeroDivisionError
    assert os.sched_getaffinity(0) == before
