import numpy as np
import psutil
import pytest

from boostbench.engines.worker import usage


@pytest.mark.skipif(not psutil.LINUX, reason="elsewhere the peak is unknown")
def test_a_step_has_its_own_peak_and_not_an_earlier_one():
    with usage.measure() as large:
        np.ones(200_000_000, np.uint8)
    with usage.measure() as small:
        pass
    assert large.peak_memory - small.peak_memory > 150e6


def test_steps_that_share_a_process_have_no_figures():
    with usage.measure() as first, usage.measure() as second:
        pass
    assert [first.cpu, first.peak_memory, second.cpu, second.peak_memory] == [None] * 4


def test_a_total_with_an_unknown_part_is_unknown():
    assert [usage.total(each) for each in ([1, 2], [1, None], [])] == [3, None, None]
