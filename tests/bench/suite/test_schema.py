from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from boostbench.errors import InputError
from boostbench.measure.artifacts import stem
from boostbench.suite import plan, schema
from boostbench.suite.builtin import SUITES

WORKLOAD = '[workloads.w]\ndata = "diabetes"\ntarget = "progression"\n'


def load(text, **options):
    Path("s.toml").write_text(text, encoding="utf-8")
    return schema.load("s.toml", **options)


@pytest.mark.parametrize("name", SUITES)
def test_built_in_suites_load(name):
    assert plan.cells(schema.load(name))


def test_the_default_suite_has_twelve_cells():
    assert len(plan.cells(schema.load())) == 12


def test_options_override_the_suite_and_the_reference_always_runs():
    loaded = load("repeats = 9\n" + WORKLOAD, engines=["spark"], repeats=2, rows=["1.5k", "2M"])
    assert loaded.repeats == 2
    assert {(c.engine, c.size) for c in plan.cells(loaded)} == {
        (engine, size) for engine in ("local", "spark") for size in (1_500, 2_000_000)
    }


def test_a_byte_order_mark_and_crlf_change_nothing():
    assert load("\ufeff" + WORKLOAD.replace("\n", "\r\n")) == load(WORKLOAD)


def test_paths_are_relative_to_the_suite():
    Path("sub").mkdir()
    Path("sub/s.toml").write_text('[workloads.w]\ndata = "t.csv"\ntarget = "y"\nxgboost = "p.json"')
    workload = schema.load("sub/s.toml").workloads["w"]
    assert Path(workload.data).parent == Path(workload.xgboost).parent == Path("sub").absolute()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("repeat = 2\n" + WORKLOAD, 's.toml: no key "repeat". Did you mean "repeats"?'),
        (
            WORKLOAD.replace("target", "traget"),
            'workload "w": no key "traget". Did you mean "target"',
        ),
        (WORKLOAD + "split = { sed = 1 }", 'split: no key "sed". Did you mean "seed"'),
        (WORKLOAD + "synthetic = { row = 1 }", 'no key "row". Did you mean "rows"'),
        (WORKLOAD + "params = { round = 1 }", 'no parameter "round". Did you mean "rounds"'),
        (WORKLOAD + "grid = { depth = [1] }", 'Did you mean "max_depth"'),
        (WORKLOAD + 'task = "regresion"', 'Did you mean "regression"'),
        ('engines = ["sparc"]\n' + WORKLOAD, 'no engine "sparc". Did you mean "spark"'),
        ('libraries = ["xgbost"]\n' + WORKLOAD, 'Did you mean "xgboost"'),
        (WORKLOAD + '[engine.e]\ntype = "spark"\nmastr = ""', 'engine "e": no key "mastr". Did'),
        (WORKLOAD + '[engine.beam]\nmaster = "yarn"', "`master` is not a setting of beam"),
        (WORKLOAD + "[engine.local]\ndeadline = 5", "`deadline` has no effect on local"),
        (WORKLOAD + '[engine.beam]\nship = "none"', "`ship` has no effect"),
        (WORKLOAD + "[engine.beam.options]\ndirect_num_workers = 8", "no effect on FnApiRunner"),
        ("workers = [0]\n" + WORKLOAD, "workers: input should be greater than or equal to 1"),
        ("workers = [9000]\n" + WORKLOAD, "would start 9000 workers"),
        ('[workloads.w]\ndata = "diabetes"', '"target" is missing'),
        ("", '"workloads" is missing'),
        ("repeats = = 2", "line 1"),
        ("repeats =\u00a02", "column 10): a no-break space"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(InputError) as raised:
        plan.cells(load(text))
    assert message in str(raised.value)


NAMES = st.text("aA-1/. é", max_size=4) | st.sampled_from(["a-xgboost", "a-1", "a"])
KEYS = st.tuples(NAMES, st.none() | st.just(1), st.just("xgboost"), NAMES, st.integers(1, 2))


@given(st.lists(KEYS, unique=True, max_size=30))
def test_cells_never_share_a_file_name_or_leave_the_folder(keys):
    stems = {stem(*key).lower() for key in keys}
    assert len(stems) == len(keys)
    assert not any("/" in name or name.startswith(".") for name in stems)
