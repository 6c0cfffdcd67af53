"""A user's class as an engine."""

from pathlib import Path

import pytest

import boostbench
from boostbench.errors import InputError
from tests.support.paths import SUPPORT
from tests.support.processes import write_suite

OWN = {"class": "faulty_engines:Sound"}


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(SUPPORT))


def run(engines):
    suite = write_suite(
        "suite.toml", engines, libraries=["lightgbm"], reference=next(iter(engines))
    )
    return boostbench.run(suite, out="out", quiet=True).cells


def test_a_remote_class_needs_no_staging_and_is_not_given_the_drivers_cpu_and_memory():
    here, far = run({"here": OWN, "far": OWN | {"remote": True}})
    assert [(cell.status, cell.remote) for cell in (here, far)] == [("ok", False), ("ok", True)]
    assert here.peak_memory > 0
    assert None not in [sample.cpu for sample in [here.cold, *here.samples]]
    assert far.peak_memory is None
    assert {sample.cpu for sample in [far.cold, *far.samples]} == {None}
    assert Path("stopped").exists()


@pytest.mark.parametrize(
    ("engine", "message"),
    [
        ({"type": "beam", "remote": True}, "`remote` is not a setting of beam"),
        (OWN | {"remote": True, "ship": "code"}, "`ship` is not a setting of a class"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(engine, message):
    with pytest.raises(InputError, match=message):
        run({"mine": engine})


def test_only_the_documented_methods_of_a_class_are_called():
    [cell] = run({"mine": {"class": "faulty_engines:WithOtherMethods"}})
    assert (cell.status, cell.reason) == ("ok", None)
    assert (cell.info.role, cell.info.colour) == ("custom", None)
