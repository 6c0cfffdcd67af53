import pytest
from hypothesis import given
from hypothesis import strategies as st

from boostbench.reports.analysis import scaling
from boostbench.reports.analysis.ranking import comparison_groups
from boostbench.reports.components import conclusions
from boostbench.reports.components.run_cells import RunCells
from boostbench.reports.pages import run
from boostbench.reports.render import markdown
from boostbench.reports.results import EngineInfo, Hardware, Rank, RowCounts
from boostbench.reports.sections import overview
from tests.reports.made_up import ENGINES, cell, failed, results, suite

TWO_CORES = Hardware(cpu="Made-up CPU", cores=2, memory=8 * 10**9, system="Linux")


def about(seconds, order=1):
    return [seconds * share for share in (0.99, 1.0, 1.01)[::order]]


def summary(*cells, **fields):
    made = results(*cells, **fields)
    return " ".join([*conclusions.summary(made), *conclusions.limitations(made)])


def test_a_clear_winner():
    made = results(cell("local", about(2)), cell("beam", about(6)), cell("spark", about(3, -1)))
    assert conclusions.summary(made) == [
        "On warm runs of the fast paths, spark is 2.00× (1.90–2.10) faster than beam.",
        "Distributing does not pay at this size: the plain library is fastest, "
        "by 1.50× (1.43–1.58).",
        "From cold, start-up included, local took 4.47 s, spark took 11.3 s and beam took 13.8 s "
        "(one run each: not ranked).",
        "The models are the same: predictions are identical on local, beam and spark.",
    ]


def test_a_tie_names_no_winner():
    text = summary(
        cell("local", about(3)), cell("beam", [3.3, 2.8, 3.1]), cell("spark", [2.7, 3, 3.2])
    )
    assert "there is no measurable difference between beam and spark" in text
    assert "no engine measurably beats the plain library" in text
    assert "faster" not in text
    assert "fastest" not in text


def test_a_fast_but_different_model_does_not_win():
    beam = cell("beam", about(1), verdict="different")
    text = summary(cell("local", about(3)), beam, cell("spark", about(4)))
    assert "the plain library is fastest" in text
    assert "a different one is not ranked. Against local, they are different on beam;" in text
    assert text.count("beam") == 1


def test_every_cell_failed():
    made = results(failed("local"), failed("beam"), failed("spark", "timeout"))
    assert conclusions.summary(made) == [
        "No cell finished, so there is nothing to rank.",
        "Of 3 cells, 2 failed (local and beam) and 1 timed out (spark).",
    ]
    assert conclusions.limitations(made) == []


@pytest.mark.parametrize("status", ["failed", "timeout", "pending"])
def test_the_samples_of_a_cell_that_did_not_finish_do_not_win(status):
    text = summary(
        cell("local", about(3)), cell("beam", about(1), status=status), cell("spark", about(4))
    )
    assert "the plain library is fastest" in text
    assert ("The run is unfinished" in text) == (status == "pending")


def test_one_sample_names_no_winner():
    text = summary(cell("local", [9.0]), cell("beam", [1.0]), cell("spark", [5.0]))
    assert text.startswith(
        "With one sample there is no spread, so no winner is named: beam took 1.00 s"
    )
    assert "faste" not in text


def test_a_single_cell():
    assert summary(cell()).startswith(
        "xgboost on local takes 3.00 s ± 0.10 to fit and predict, with AUC"
    )


def test_stock_recipes_and_fast_paths_each_get_an_answer():
    text = summary(*(cell(engine, about(n + 2)) for n, engine in enumerate(ENGINES)))
    assert "the fast paths, beam is 1.33×" in text
    assert "the stock recipes, beam-rows is 1.20×" in text
    assert "all engines, local is fastest, 1.50×" in text


def test_a_named_set_up_counts_as_its_kind():
    text = summary(cell("beam", about(4)), cell("big", about(2), kind="spark"))
    assert "the fast paths, big is 2.00×" in text


def test_a_winner_has_to_beat_every_rival():
    cells = cell("local", about(2)), cell("beam", about(3)), cell("spark-ml", [1.0, 3.0, 8.0])
    assert comparison_groups(results(*cells))[0].ranking().winner is None


def test_comparisons_are_counted():
    cells = [
        cell(engine, times, workload=name)
        for name, beam in {"a": about(4), "b": about(6), "c": about(1), "d": about(2, -1)}.items()
        for engine, times in (("beam", beam), ("spark", about(2)))
    ]
    assert conclusions.summary(results(*cells))[0] == (
        "On warm runs of the fast paths, spark is faster than beam in 2 of 4 comparisons, by 2.00× "
        "to 3.00×; beam is faster than spark in 1, by 2.00×; there is no measurable difference "
        "between beam and spark in 1."
    )


def test_distributing_pays_but_says_nothing_about_clusters():
    text = summary(cell("local", about(6)), cell("spark", about(3)))
    assert "Distributing pays at this size: spark beats the plain library by 2.00×" in text
    assert text.endswith("Everything ran on one machine, so this says nothing about a cluster.")


def test_beating_a_plain_library_with_more_threads_than_cores_is_no_win():
    times = {("local", 2): 2, ("spark", 2): 3, ("local", 4): 9, ("spark", 4): 4}
    cells = [cell(engine, about(time), workers=n) for (engine, n), time in times.items()]
    text = summary(*cells, hardware=TWO_CORES)
    assert "Distributing does not pay" in text
    assert "With 4 workers, workers outnumbered the machine's 2 cores" in text


def test_remote_workers_are_not_held_to_this_machines_cores():
    ranks = [Rank(rank=n, host=f"host-{n}", pid=1, rows=9) for n in range(8)]
    text = summary(cell("spark", workers=8, remote=True, ranks=ranks), hardware=TWO_CORES)
    assert "outnumbered" not in text
    assert "one machine" not in text
    assert "other hardware" in text


def test_models_are_not_called_the_same_when_the_reference_failed():
    text = summary(failed("local"), cell("beam", verdict=None), cell("spark", verdict=None))
    assert "they are not checked on beam and spark" in text


def test_cells_that_did_not_take_turns_are_pointed_out():
    assert "did not all take turns" in summary(cell("local"), cell("spark", batch=1))
    assert "did not all take turns" not in summary(*suite().cells)


@given(
    st.lists(
        st.tuples(
            st.lists(st.floats(0.01, 100), min_size=1, max_size=4),
            st.sampled_from(["ok", "ok", "ok", "failed", "pending"]),
            st.sampled_from(["identical", "equivalent", "different", None]),
        ),
        min_size=1,
        max_size=5,
    )
)
def test_a_winner_finished_with_several_samples_and_the_same_model(drawn):
    cells = [
        cell(engine, times, status=status, verdict=verdict)
        for engine, (times, status, verdict) in zip(ENGINES, drawn, strict=False)
    ]
    ranking = comparison_groups(results(*cells))[0].ranking()
    text = summary(*cells)
    for loser in cells:
        rankable = loser.status == "ok" and len(loser.samples) > 1
        if not rankable or (loser.parity and loser.parity.verdict == "different"):
            assert ranking is None or ranking.winner is not loser
            assert f" {loser.engine} is " not in text
            assert f" {loser.engine} beats " not in text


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
    sentence = "Of the sizes measured, spark beats the plain library from 1,000,000 rows up."
    assert sentence in conclusions.summary(made)


def test_a_crossing_beyond_the_sizes_measured_is_not_claimed():
    made = sized(2.1, 5, [10_000, 100_000])
    _, spark = scaling.growths(comparison_groups(made))
    assert (spark.wins_from, spark.crossing) == (None, None)
    assert scaling.sentences(comparison_groups(made)) == []


@given(st.lists(st.floats(0.01, 1000), min_size=2, max_size=5))
def test_neither_part_of_a_fitted_line_is_negative(times):
    line = scaling.fit([10**n for n in range(3, 3 + len(times))], times)
    assert min(line.fixed, line.per_row) >= 0


def test_a_finding_on_one_library_is_not_told_of_both():
    cells = [cell(engine, about(n + 2)) for n, engine in enumerate(ENGINES[:3])]
    cells += [cell(library="lightgbm"), *(failed(e, library="lightgbm") for e in ENGINES[1:3])]
    text = summary(*cells)
    assert text.count("(late · xgboost · 2 workers only)") == 2
    assert "The models that finished are the same" in text
    assert "2 failed (beam and spark with lightgbm)" in text


def test_a_tie_from_noisy_samples_says_what_it_could_hide():
    noisy = cell("beam", [2.0, 4.0, 3.3]), cell("spark", [4.0, 2.0, 3.0])
    assert "Noise could hide differences of up to 5.81×" in summary(*noisy)
    assert "Noise" not in summary(cell("beam", about(3)), cell("spark", about(3, -1)))


def test_samples_in_fresh_processes_are_not_called_warm():
    made = results(cell("beam", about(4)), cell("spark", about(2)), suite={"cold": True})
    page = markdown.render(run.document(made))
    assert "On cold runs of the fast paths, spark is 2.00×" in page
    assert "warm" not in page.lower()


def test_a_slow_engine_that_is_only_noisy_is_reported_as_a_tie():
    cells = cell("local", about(1)), cell("beam-rows", about(3)), cell("spark", [12.4, 2.7, 2.7])
    assert "none is measurably fastest: there is no measurable difference between" in summary(
        *cells
    )
    assert "local is fastest" not in summary(*cells)


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [
        (
            1,
            ["all engines, dask is fastest", "At this size, dask beats the plain library by 2.00×"],
        ),
        (8, ["all engines, local is fastest", "dask took 4.00× (4.00–4.00) as long as local."]),
    ],
)
def test_a_users_engine_is_ranked_with_the_others(seconds, expected):
    cells = [cell(engine, about(n + 2)) for n, engine in enumerate(ENGINES[:3])]
    text = summary(*cells, cell("dask", about(seconds), kind="class"))
    assert [phrase for phrase in expected if phrase not in text] == []
    assert ("Distributing does not pay" in text) == (seconds > 2)


def test_engines_are_described_and_grouped_by_their_info_and_not_by_name():
    ray = cell("ray", about(2), engine_info=EngineInfo(role="fast", description="on Ray"))
    made = results(ray, cell("spark", about(4)), cell("beam", about(5), kind="class"))
    assert conclusions.summary(made)[0].startswith("On warm runs of the fast paths, ray is 2.00×")
    legend = overview.section(RunCells(made))[-1].text
    assert legend.startswith("ray is on Ray; spark is the fast path on Apache Spark. ")
