from dataclasses import dataclass, replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from boostbench.reports.analysis import ratios, scaling
from boostbench.reports.analysis.ranking import comparison_groups
from boostbench.reports.analysis.ratios import Ratio
from boostbench.reports.components import conclusions
from boostbench.reports.components.run_cells import RunCells
from boostbench.reports.pages import run
from boostbench.reports.render import markdown
from boostbench.reports.results import Curves, EngineInfo, Hardware, Rank, RowCounts
from boostbench.reports.sections import overview
from tests.reports.made_up import ENGINES, cell, failed, replicates, results, suite

ONE_MACHINE = "Use one machine (local): at 327,346 rows"
TWO_CORES = Hardware(cpu="Made-up CPU", cores=2, memory=8 * 10**9, system="Linux")


@dataclass
class KnownTiming:
    """Intervals of a given width, so that the wording is tested apart from the statistics."""

    width: float

    def warm(self, a, b):
        return self.around(ratios.seconds(a) / ratios.seconds(b))

    def cold(self, a, b):
        return self.around(ratios.from_cold(a) / ratios.from_cold(b))

    def around(self, value):
        return Ratio(value, (value / self.width, value * self.width), seconds_to_decide=150)


def about(seconds):
    return [seconds * share for share in (0.999, 1.0, 1.001, 1.0, 0.999, 1.001)]


def timed(seconds, **fields):
    """A cell for each engine in `seconds`."""
    return [cell(engine, about(time), **fields) for engine, time in seconds.items()]


def sentences(*cells, width=1.02, **fields):
    made = results(*cells, **fields)
    groups = [replace(group, timing=KnownTiming(width)) for group in comparison_groups(made)]
    return [*conclusions.summary(made, groups), *conclusions.limitations(made, groups)]


def summary(*cells, **fields):
    return " ".join(sentences(*cells, **fields))


def measured(made):
    return conclusions.summary(made, comparison_groups(made))


def test_the_answer_says_what_to_run_and_how_sure_that_is():
    assert sentences(*timed({"local": 2, "beam": 2.28, "spark": 2.32})) == [
        "Use one machine (local): at 327,346 rows the plain library is fastest, "
        "by 14% (12% to 16%, with 95% confidence).",
        "If you must distribute, beam and spark are equally fast, within 4%.",
        "The models are the same: predictions are identical on local, beam and spark.",
        "From a cold start, local is fastest, by 2.01× (1.98× to "
        "2.06×). Of the fast paths from cold, beam is faster than spark, by 15% (13% to 17%).",
        "Everything ran on one machine, so this says nothing about a cluster.",
        "To time the stock recipes too: boostbench run flights --engines all",
    ]


@pytest.mark.parametrize(
    ("seconds", "width", "expected"),
    [
        ({"local": 6, "spark": 3}, 1.02, "Use spark: it is faster than the plain library, by 2.00"),
        ({"local": 6, "spark": 3, "beam": 3}, 1.02, "Use beam or spark: each is faster than the"),
        ({"local": 6, "spark": 3, "beam": 4}, 1.02, "Use spark: it is faster than the plain"),
        ({"local": 3, "spark": 2.97}, 1.02, f"{ONE_MACHINE} no engine is more than 5% faster"),
        ({"local": 3, "spark": 3.2}, 1.1, f"{ONE_MACHINE} no engine is more than 5% faster"),
        ({"local": 3, "dask": 6}, 1.02, "Use local: the plain library is faster than dask, by 2"),
        ({"beam": 3, "spark": 6}, 1.02, "Use beam: it is faster than spark, by 2.00×"),
        ({"beam": 3, "spark": 3}, 1.02, "Use beam or spark: beam and spark are equally fast"),
        (
            {"local": 3, "spark": 3},
            1.1,
            "It is undecided whether spark or the plain library is faster: there is no steady "
            "lead, and the gap could be up to 10%. About 3 minutes more would decide.",
        ),
        (
            {"local": 3.12, "spark": 3},
            1.1,
            "It is undecided whether spark or the plain library is faster: spark is ahead by 4%, "
            "but could be up to 6% slower. About 3 minutes more would decide.",
        ),
    ],
)
def test_the_first_sentence(seconds, width, expected):
    said = sentences(*timed(seconds), width=width)
    assert said[0].startswith(expected)
    assert any(s.startswith("To decide the") for s in said) == ("undecided" in expected)


def test_a_decision_comes_before_what_is_undecided():
    cells = [*timed({"beam": 3, "spark": 3}), *timed({"beam": 1, "spark": 9}, workload="b")]
    decided, undecided = sentences(*cells, width=3)[:2]
    assert decided.startswith("On b, use beam")
    assert "faster: the samples are too few or too noisy. About 3 minutes" in undecided


def test_an_undecided_lead_is_named_only_if_it_is_in_every_comparison():
    cells = [*timed({"beam": 3, "spark": 3.1}), *timed({"beam": 3.1, "spark": 3}, workload="b")]
    assert "no steady lead, and the gap could be up to 14%" in sentences(*cells, width=1.1)[0]


def test_an_engine_is_called_fastest_only_if_all_are_ranked():
    cells = timed({"local": 2, "beam": 3, "spark": 4})
    text = summary(*cells, cell("dask", about(1), verdict="different"))
    assert "fastest" not in text
    assert "the plain library is faster than beam and spark, and leads by 1.50×" in text


def test_libraries_whose_speed_is_undecided():
    said = sentences(library("xgboost", 4.2, 0.8), library("lightgbm", 4, 0.801, 0.0005), width=1.1)
    assert said[0].startswith(
        "XGBoost and LightGBM are equally accurate. It is undecided which is faster on local: "
        "LightGBM is ahead by 5%, but could be up to 5% slower."
    )


def test_an_early_answer_leaves_out_an_undecided_time_from_cold():
    made = results(*timed({"beam": 3, "spark": 2}))
    groups = [replace(group, timing=KnownTiming(1.1)) for group in comparison_groups(made)]
    assert "From a cold start, it is undecided" in " ".join(conclusions.summary(made, groups))
    assert "cold" not in " ".join(conclusions.summary(made, groups, ("late", None)))


def test_a_fast_but_different_model_does_not_win():
    text = summary(*timed({"local": 3, "spark": 4}), cell("beam", about(1), verdict="different"))
    assert text.startswith(f"{ONE_MACHINE} the plain library is faster than spark, by")
    assert "a different one is not ranked. Against local, XGBoost's is different on beam," in text
    assert text.count("beam") == 1


def test_a_winner_whose_model_is_unverified_is_called_so():
    text = summary(cell("local", about(3)), cell("dask", about(1), verdict="unverified"))
    assert text.startswith("Use dask (model unverified): it is faster")


def test_every_cell_failed():
    assert sentences(failed("local"), failed("dask"), failed("ray", "timeout")) == [
        "No cell finished, so there is nothing to rank.",
        "Of 3 cells, 2 failed (local and dask) and 1 timed out (ray).",
    ]


@pytest.mark.parametrize("status", ["failed", "timeout", "pending"])
def test_nothing_is_claimed_of_a_cell_that_did_not_finish(status):
    text = summary(*timed({"local": 3, "spark": 3}), cell("beam", about(1), status=status))
    assert text.startswith(f"{ONE_MACHINE} no ranked engine is more than 5% faster")
    assert ("The run is unfinished" in text) == (status == "pending")


def test_one_sample_decides_nothing():
    said = measured(results(cell("local", [9.0]), cell("beam", [1.0]), cell("spark", [5.0])))
    assert said[0] == (
        "It is undecided whether beam, spark or the plain library is fastest: beam is ahead by "
        "5.00×, but one sample gives no interval."
    )
    assert "faster" not in " ".join(said)


def test_a_single_cell():
    assert summary(cell()).startswith("XGBoost on local takes 3.00 s ± 0.10 to fit and predict")


def test_the_stock_recipes_are_ranked_and_each_is_held_against_its_fast_path():
    text = summary(*timed(dict(zip(ENGINES, [2, 3, 4, 6, 12], strict=True))))
    assert "Of the stock recipes, beam-rows is faster than spark-ml, by 2.00×" in text
    assert "The fast path beam is faster than the stock beam-rows, by 2.00×" in text
    assert "The fast path spark is faster than the stock spark-ml, by 3.00×" in text
    assert "--engines" not in text


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (
            "boostbench run --data 'my  file.csv' --engines local,beam --out 'a b' --rows=9k",
            ": boostbench run --data 'my  file.csv' --rows=9k --engines all",
        ),
        ("boostbench run --out=a --resume", ": boostbench run --engines all"),
        ("pytest '***'", ", run again with --engines all."),
    ],
)
def test_the_command_for_the_stock_recipes_can_be_run(command, expected):
    last = sentences(*timed({"local": 1, "beam": 2}), command=command)[-1]
    assert last == f"To time the stock recipes too{expected}"


def test_a_named_set_up_counts_as_its_kind():
    text = summary(*timed({"local": 1, "beam": 4}), cell("big", about(2), kind="spark"))
    assert "If you must distribute, big is faster than beam, by 2.00×" in text


def test_comparisons_that_agree_share_a_sentence_and_the_others_are_named():
    cells = [
        made
        for name, beam in {"a": 4, "b": 6, "c": 1}.items()
        for made in timed({"beam": beam, "spark": 2}, workload=name)
    ]
    assert " ".join(sentences(*cells)[:2]) == (
        "On a and b, use spark: it is faster than beam, by 2.00× to 3.00× (at least 1.96×, with "
        "95% confidence). On c, use beam: it is faster than spark, by 2.00× (1.96× to 2.04×, "
        "with 95% confidence)."
    )


def test_a_finding_on_one_library_is_not_told_of_both():
    cells = [*timed({"local": 2, "beam": 3, "spark": 4}), cell(library="lightgbm")]
    said = sentences(*cells, *(failed(e, library="lightgbm") for e in ENGINES[1:3]))
    assert said[0].startswith("With XGBoost, use one machine")
    assert said[2].startswith("If you must distribute: with XGBoost, beam is faster")
    assert "The models that finished are the same" in said[3]
    assert "Of 6 cells, 2 failed (beam and spark with LightGBM)." in said


def test_each_engine_counts_with_its_best_worker_count():
    cells = [*timed({"local": 2, "spark": 3}), *timed({"local": 9, "spark": 4}, workers=4)]
    said = sentences(*cells, hardware=TWO_CORES)
    assert said[0].startswith(f"{ONE_MACHINE} the plain library is faster than spark")
    assert said[1].startswith("local on 2 workers is faster than local on 4 workers, by 4.50×")
    assert "With 4 workers, workers outnumbered the machine's 2 cores" in " ".join(said)


def test_remote_workers_are_not_held_to_this_machines_cores():
    ranks = [Rank(rank=n, host=f"host-{n}", pid=1, rows=9) for n in range(8)]
    text = summary(cell("spark", workers=8, remote=True, ranks=ranks), hardware=TWO_CORES)
    assert "outnumbered" not in text
    assert "one machine" not in text
    assert "other hardware" in text


def test_models_are_not_called_the_same_when_the_reference_failed():
    text = summary(failed("local"), cell("beam", verdict=None), cell("spark", verdict=None))
    assert "XGBoost's is not checked on beam and spark" in text


def test_cells_that_did_not_take_turns_or_ran_whole_are_pointed_out():
    assert "did not all take turns" in summary(cell("local"), cell("spark", batch=1))
    assert "did not all take turns" not in summary(*suite().cells)
    whole = summary(cell("local"), cell("dask", unsliced="It has pause = false."))
    assert "Samples of dask ran whole, which is noisier. It has pause = false." in whole


@pytest.mark.parametrize("others", [{"local": 2}, {"local": 2, "beam": 3, "spark": 3.3}])
@pytest.mark.parametrize(("seconds", "ratio"), [(1, "by 2.00×"), (8, "by 4.00×")])
def test_the_ratio_of_a_users_engine_is_said_once(others, seconds, ratio):
    assert summary(*timed(others), cell("dask", about(seconds), kind="class")).count(ratio) == 1


@pytest.mark.parametrize(("currency", "cost"), [("$", "$0.00580"), ("CHF", "0.00580 CHF")])
def test_money_has_its_currency(currency, cost):
    text = summary(cell(price=3.6), suite={"currency": currency})
    assert f"One run from cold costs {cost} on local." in text


def library(name, seconds, auc, error=0.0, **fields):
    """`error` is that of the gap to a library without one."""
    scores = {"metrics": {"auc": auc}, "jackknife": {"auc": replicates(auc, error)}}
    return cell("local", about(seconds), library=name, **scores | fields)


@pytest.mark.parametrize(
    ("seconds", "auc", "error", "expected"),
    [
        (2, 0.801, 0.0005, "Use LightGBM: it is as accurate as XGBoost, and faster on local, by 2"),
        (2, 0.82, 0.0005, "Use LightGBM: it is more accurate than XGBoost, and faster on local"),
        (2, 0.78, 0.0005, "XGBoost is more accurate, but LightGBM is faster on local, by 2.00×"),
        (2, 0.801, 0.01, "Neither library is shown to be more accurate, and LightGBM is faster"),
        (4, 0.801, 0.0005, "Use XGBoost or LightGBM: they are equally accurate, and equally"),
        (4, 0.78, 0.0005, "Use XGBoost: it is the more accurate library, and they are equally"),
        (4, 0.801, 0.01, "Neither library is shown to be more accurate, and they are equally fast"),
        (3.84, 0.801, 0.0005, "Use LightGBM: it is as accurate as XGBoost, and faster on local"),
    ],
)
def test_two_libraries_on_one_engine(seconds, auc, error, expected):
    said = sentences(library("xgboost", 4, 0.8), library("lightgbm", seconds, auc, error))
    assert said[0].startswith(expected)
    assert said[1].startswith(f"AUC is 0.8000 ± 0.0000 for XGBoost and {auc:.4f} ± ")


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [
        (4, "LightGBM reaches XGBoost's final AUC sooner: after about 2.88 s (round 2), against 4"),
        (5.6, "Neither is shown to reach XGBoost's final AUC sooner"),
        (8, "XGBoost reaches its final AUC sooner"),
    ],
)
def test_which_library_reaches_a_score_sooner(seconds, expected):
    slow, quick = ([0.5, 0.6, 0.7, 0.8], [0.7, 0.8, 0.85, 0.9])
    ours, theirs = (Curves(metric="auc", train=[], test=test) for test in (slow, quick))
    cells = (
        library("xgboost", 4, 0.8, curves=ours),
        library("lightgbm", seconds, 0.9, curves=theirs),
    )
    assert expected in summary(*cells)


def test_a_leak_is_told_with_the_answer():
    made = results(cell())
    made.workloads[0].leaks = ['"delay" alone predicts the target.']
    assert 'The scores on late may be too good. "delay" alone' in measured(made)[1]


@given(
    st.lists(
        st.tuples(
            st.sampled_from([1.0, 1.02, 1.1, 3.0]),
            st.floats(0, 0.1),
            st.sampled_from(["ok", "ok", "ok", "failed", "pending"]),
            st.sampled_from(["identical", "equivalent", "different"]),
        ),
        min_size=1,
        max_size=5,
    )
)
def test_the_engine_to_use_is_ranked_and_none_is_shown_to_be_faster(drawn):
    cells = [
        cell(engine, [time, time * (1 + noise), time * (1 - noise)], status=status, verdict=verdict)
        for engine, (time, noise, status, verdict) in zip(ENGINES, drawn, strict=False)
    ]
    [group] = comparison_groups(results(*cells))
    advice, _, _ = measured(results(*cells))[0].partition(":")
    words = advice.translate(str.maketrans("", "", "(),")).split()
    for chosen in (c for c in cells if words[0] == "Use" and c.engine in words):
        assert chosen in group.ranked
        rivals = [rival for rival in group.ranked if rival is not chosen]
        if chosen.engine == "local":
            assert all(group.timing.warm(chosen, rival).verdict != "slower" for rival in rivals)
        else:
            assert chosen in group.ranking().tied


def sized(fixed, per_million, sizes):
    lines = {"local": (0.1, 10), "spark": (fixed, per_million)}
    return results(
        *(
            cell(
                engine, about(a + b * size / 1e6), size=size, rows=RowCounts(train=size - 9, test=9)
            )
            for size in sizes
            for engine, (a, b) in lines.items()
        )
    )


def test_time_splits_into_overhead_and_cost_for_each_row():
    made = sized(2.1, 5, [100_000, 1_000_000, 10_000_000])
    _, spark = scaling.growths(comparison_groups(made))
    assert (spark.line.fixed, spark.line.per_row) == pytest.approx((2.1, 5e-6))
    assert (spark.wins_from, spark.crossing) == (1_000_000, pytest.approx(400_000))
    assert measured(made)[0].startswith("At 100,000 rows, use one machine")
    assert "At 1,000,000 and 10,000,000 rows, use spark" in measured(made)[1]


def test_a_crossing_beyond_the_sizes_measured_is_not_claimed():
    made = sized(2.1, 5, [10_000, 100_000])
    _, spark = scaling.growths(comparison_groups(made))
    assert (spark.wins_from, spark.crossing) == (None, None)
    assert "use spark" not in " ".join(measured(made)).lower()


@given(st.lists(st.floats(0.01, 1000), min_size=2, max_size=5))
def test_neither_part_of_a_fitted_line_is_negative(times):
    line = scaling.fit([10**n for n in range(3, 3 + len(times))], times)
    assert min(line.fixed, line.per_row) >= 0


def test_samples_in_fresh_processes_are_not_called_warm():
    made = results(cell("beam", about(4)), cell("spark", about(2)), suite={"cold": True})
    page = markdown.render(run.document(made))
    assert "Use spark: it is faster than beam, by 2.00×" in page
    assert "warm" not in page.lower()


def test_engines_are_described_and_grouped_by_their_info_and_not_by_name():
    ray = cell("ray", about(2), engine_info=EngineInfo(role="fast", description="on Ray"))
    made = results(ray, cell("spark", about(4)), cell("beam", about(5), kind="class"))
    assert measured(made)[1].startswith("Of the fast paths, ray is faster than spark, by 2.00×")
    legend = overview.section(RunCells(made))[-1].text
    assert legend.startswith("ray is on Ray; spark is the fast path on Apache Spark. ")
