import pytest
from hypothesis import given
from hypothesis import strategies as st

from boostbench.errors import InputError
from boostbench.reports.gate.judge import compare
from boostbench.reports.results import Parity, Results, RowCounts, Thresholds
from tests.reports import made_up

TIMES = (3.0, 3.1, 2.9, 3.05, 2.95)


def run(probe=0.05, engines=("local", "beam", "spark")):
    cells = [
        made_up.cell(engine, TIMES, library=library)
        for library in made_up.LIBRARIES
        for engine in engines
    ]
    for cell in cells:
        for sample in cell.samples:
            sample.probe = probe
    return made_up.results(*cells)


def slow(cell, factor):
    for sample in cell.samples:
        extra = (factor - 1) * sample.total
        sample.total += extra
        sample.fit += extra
        sample.phases["bin"] += extra


def worse(comparison):
    return {cell.name: cell.aspects("worse") for cell in comparison.cells if cell.aspects("worse")}


@given(st.lists(st.floats(1e-4, 1e4), min_size=1, max_size=12))
def test_a_run_against_itself_is_unchanged(times):
    results = made_up.results(made_up.cell(times=times))
    assert compare(results, results).verdict == "unchanged"


@given(*[st.lists(st.floats(0.1, 10), min_size=1, max_size=8)] * 2)
def test_swapping_the_sides_mirrors_the_interval(before, after):
    base, new = (made_up.results(made_up.cell(times=times)) for times in (before, after))
    there, back = (compare(*sides).cells[0].changes["time"] for sides in ((base, new), (new, base)))
    assert there.interval[0] <= there.ratio <= there.interval[1]
    assert there.interval[0] * back.interval[1] == pytest.approx(1)


@pytest.mark.parametrize("probe", [0.05, None])
def test_one_cell_twice_as_slow_is_laid_at_its_engines_door(probe):
    new = run(probe)
    slow(new.cells[2], 2)
    comparison = compare(run(probe), new)
    assert comparison.exit_code == 1
    assert worse(comparison) == {"late-xgboost-spark-2": ["time"]}
    phase, blame = comparison.cells[2].explanation
    assert '"bin"' in phase
    assert "the engine spark and not to xgboost" in blame


def test_a_slower_library_is_named():
    new = run()
    new.versions["xgboost"] = "3.3.0"
    for cell in new.cells[:3]:
        slow(cell, 1.5)
        cell.params["max_depth"] = 8
    comparison = compare(run(), new)
    assert len(worse(comparison)) == 3
    for cell in comparison.cells[:3]:
        assert "points to xgboost" in cell.explanation[1]
        assert "max_depth 6 → 8" in cell.explanation[2]
    assert [(d.what, d.new) for d in comparison.differences] == [
        ("xgboost", "3.3.0"),
        ("late, xgboost: max_depth", "8"),
    ]


def test_the_engine_is_not_blamed_while_local_leans_the_same_way():
    new = run()
    slow(new.cells[0], 1.14)
    slow(new.cells[2], 1.25)
    assert "may be xgboost" in compare(run(), new).cells[2].explanation[1]


def test_a_stray_sample_neither_hides_a_slowdown_nor_makes_one():
    base, new = run(), run()
    new.cells[0].samples[0].total *= 5
    assert compare(base, new).exit_code == 0
    base.cells[0].samples[0].total *= 5
    slow(new.cells[0], 2)
    assert compare(base, new).exit_code == 1


@pytest.mark.parametrize(
    ("probes", "factor", "code"),
    [
        ((0.05, 0.09), 1.8, 3),
        ((0.05, 0.05), 1.3, 1),
        ((0.09, 0.05), 1.0, 0),
        ((None, None), 1.4, 0),
        ((0.05, None), 2.0, 1),
    ],
)
def test_every_cell_slower_is_the_machine_only_as_far_as_the_evidence_goes(probes, factor, code):
    new = run(probes[1])
    for cell in new.cells:
        slow(cell, factor)
    assert compare(run(probes[0]), new).exit_code == code


@pytest.mark.parametrize(
    ("before", "after", "code"),
    [
        # Seconds, CPU seconds and probe of LightGBM: alone, then beside one or two busy programs.
        ((0.07, 0.11, 0.046), (0.81, 0.8, 0.077), 3),
        ((0.18, 0.15, 0.103), (0.81, 0.8, 0.077), 3),
        # Overloaded in both runs, so that the probes agree.
        ((0.25, 0.15, 0.16), (1.2, 0.8, 0.16), 3),
        # A slower machine that leaves the cell its cores excuses far less.
        ((0.07, 0.11, 0.046), (0.21, 0.33, 0.06), 1),
        # Nor is a cell excused for waiting on a machine that is as fast as it was.
        ((0.07, 0.11, 0.046), (0.14, 0.11, 0.047), 1),
    ],
)
def test_a_busy_neighbour_is_told_from_a_slowdown(before, after, code):
    def record(total, cpu, probe):
        return made_up.results(
            made_up.cell(samples=[made_up.sample(total, cpu=cpu, probe=probe)] * 5)
        )

    assert compare(record(*before), record(*after)).exit_code == code


def test_the_stated_resolution_is_where_the_verdict_turns():
    detectable = compare(run(), run()).cells[0].changes["time"].detectable
    for factor, code in ((0.99, 0), (1.01, 1)):
        new = run()
        slow(new.cells[0], (1 + detectable) * factor)
        assert compare(run(), new).exit_code == code


def test_a_record_with_only_the_documented_fields_is_judged():
    def record(factor, auc):
        samples = [{"total": factor * t, "fit": t, "predict": 0} for t in TIMES]
        cell = {"workload": "w", "library": "xgboost", "engine": "spark", "workers": 2}
        cell |= {"status": "ok", "metrics": {"auc": auc}, "samples": samples}
        return Results.model_validate({"cells": [cell]})

    codes = [
        compare(record(1, 0.9), record(*new)).exit_code for new in [(1.3, 0.9), (2, 0.9), (1, 0.89)]
    ]
    assert codes == [0, 1, 1]


@pytest.mark.parametrize(
    ("metric", "before", "after", "verdict"),
    [
        ("auc", 0.77, 0.76, "worse"),
        ("auc", 0.77, 0.7699, "unchanged"),
        ("auc", 0.77, 0.78, "better"),
        ("rmse", 40.0, 40.5, "worse"),
        ("rmse", 40.0, 39.5, "better"),
        ("rmse", 0.0, 0.1, "worse"),
    ],
)
def test_quality_is_judged_in_its_direction_and_any_change_is_shown(metric, before, after, verdict):
    base, new = (made_up.results(made_up.cell(metrics={metric: v})) for v in (before, after))
    (cell,) = compare(base, new).cells
    assert cell.changes["quality"].verdict == verdict
    assert f"{before:g} → {after:g}" in cell.explanation[-1]


def test_memory_and_parity_can_get_worse():
    new = run()
    new.cells[0].peak_memory *= 2
    new.cells[1].parity = Parity(verdict="different", max_abs_diff=0.1)
    new.cells[2].peak_memory = round(new.cells[2].peak_memory * 1.12)
    assert list(worse(compare(run(), new)).values()) == [["memory"], ["parity"]]


def test_a_workloads_thresholds_replace_the_defaults():
    new = run()
    slow(new.cells[0], 2)
    new.cells[1].metrics["auc"] -= 0.01
    new.cells[2].peak_memory *= 2
    assert len(worse(compare(run(), new))) == 3
    new.workloads[0].thresholds = Thresholds(time=1.5, memory=1.5, quality=0.02)
    assert compare(run(), new).exit_code == 0


@pytest.mark.parametrize(
    "damage",
    [
        lambda results: results.cells.pop(),
        lambda results: results.cells.clear(),
        lambda results: results.cells[0].samples.clear(),
        lambda results: results.cells[0].metrics.update(auc=float("nan")),
        lambda results: setattr(results.cells[1], "parity", None),
        lambda results: setattr(results.cells[0].samples[0], "total", 0),
        lambda results: setattr(results.cells[0], "status", "failed"),
        lambda results: setattr(results.cells[0], "status", "pending"),
        lambda results: setattr(results.cells[0], "status", "unsupported"),
        lambda results: setattr(results.workloads[0], "fingerprint", "other"),
    ],
)
def test_what_is_missing_or_broken_on_either_side_never_passes(damage):
    damaged = run()
    damage(damaged)
    assert compare(damaged, run()).exit_code == compare(run(), damaged).exit_code == 3


def test_without_fingerprints_other_row_counts_mean_other_data():
    new = run()
    new.workloads.clear()
    new.cells[0].rows = RowCounts(train=10, test=5)
    assert "different data" in compare(run(), new).cells[0].problem


def test_a_regression_outranks_a_missing_cell():
    new = run()
    new.cells.pop()
    slow(new.cells[0], 2)
    assert compare(run(), new).exit_code == 1


def test_unsupported_cells_are_left_out_but_cannot_pass_alone():
    unsupported = made_up.failed("spark-ml", "unsupported")
    both = made_up.results(made_up.cell(), unsupported)
    assert compare(both, both).exit_code == 0
    assert compare(*[made_up.results(unsupported)] * 2).exit_code == 3


@pytest.mark.parametrize("hardware", [{"cpu": "Another CPU"}, {"cores": 2}])
def test_on_other_hardware_quality_is_judged_and_time_is_not(hardware):
    new = run()
    new.hardware = new.hardware.model_copy(update=hardware)
    slow(new.cells[0], 3)
    comparison = compare(run(), new)
    assert comparison.exit_code == 0
    assert "different hardware" in comparison.notes[0]
    new.cells[0].metrics["auc"] -= 0.01
    assert worse(compare(run(), new)) == {"late-xgboost-local-2": ["quality"]}


def test_cold_samples_are_not_held_against_warm_ones():
    new = run()
    new.suite["cold"] = True
    slow(new.cells[0], 3)
    assert compare(run(), new).cells[0].changes["time"].verdict == "unjudged"


def test_a_cell_given_twice_is_refused():
    new = run()
    new.cells.append(new.cells[0])
    with pytest.raises(InputError, match="twice"):
        compare(run(), new)
