import csv
import json
import re
import subprocess
import sys
import tomllib
from io import StringIO

import pytest
from rich.console import Console

from boostbench.errors import InputError
from boostbench.reports.analysis.timing import Timing
from boostbench.reports.components.run_cells import RunCells
from boostbench.reports.pages import run, terminal
from boostbench.reports.render.console import render
from boostbench.reports.render.document import Code, Document, Figure, Table, walk
from boostbench.reports.results import ModelScore, Results, RowCounts
from boostbench.reports.sections import (
    failures,
    models,
    quality,
    reproduce,
    resources,
    scaling,
    time,
)
from tests.reports import made_up
from tests.reports.made_up import cell, failed, results

pytestmark = pytest.mark.filterwarnings("error")


def blocks(section, made, kind):
    return [block for block in walk(section.section(RunCells(made))) if isinstance(block, kind)]


def rows(table):
    return [dict(zip(table.header, (v.text for v in row), strict=True)) for row in table.values()]


def test_twelve_cells_give_three_forms(tmp_path):
    run.write(made := made_up.suite(), tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 2_000_000
    pictures = re.findall(r"^!\[.{30,}\]\((.+)\)$", (tmp_path / "report.md").read_text(), re.M)
    assert [tmp_path / name for name in pictures] == sorted(tmp_path.glob("report-figures/*"))
    assert len(pictures) == 14
    with (tmp_path / "results.csv").open(newline="") as file:
        local, beam, *others = csv.DictReader(file)
    assert len(others) == 10
    assert float(beam["ratio"]) == pytest.approx(Timing(made).warm(*made.cells[1::-1]).value)
    assert float(beam["ratio"]) == pytest.approx(float(beam["time"]) / float(local["time"]), 0.005)
    assert float(beam["ratio_low"]) < float(beam["ratio"]) < float(beam["ratio_high"])


def test_a_rebuilt_report_leaves_no_old_picture_and_spares_the_users(tmp_path):
    (tmp_path / "report-figures").mkdir()
    for name in "001-old.png", "mine.png":
        (tmp_path / "report-figures" / name).touch()
    run.write(results(failed()), tmp_path)
    assert [path.name for path in tmp_path.glob("report-figures/*")] == ["mine.png"]


@pytest.mark.parametrize(
    "cells",
    [
        [],
        [failed("local"), failed("beam", "timeout")],
        [failed("local", "pending", None), cell("beam", [2.0], status="pending", verdict=None)],
        [cell("local", []), cell("beam", [])],
        [cell(engine, metrics={"auc": float("nan"), "x": None}) for engine in ("local", "beam")],
    ],
    ids=["no cells", "all failed", "unfinished", "no warm sample", "no score"],
)
def test_runs_with_little_to_show(cells, tmp_path):
    run.write(results(*cells), tmp_path)
    text = (tmp_path / "report.md").read_text() + results(*cells)._repr_html_()
    assert "How to repeat it" in text
    assert not re.search(r"\b(nan|None|is faster than)\b", text)


def test_a_record_of_cells_alone_is_enough(tmp_path):
    samples = [{"total": 4.1, "fit": 3.7, "predict": 0.4}]
    bare = {"workload": "churn", "library": "xgboost", "engine": "spark", "workers": 2}
    bare |= {"status": "ok", "metrics": {"auc": 0.91}, "samples": samples}
    run.write(Results.model_validate_json(json.dumps({"cells": [bare]})), tmp_path)
    assert (
        "takes 4.10 s to fit and predict, with AUC 0.9100" in (tmp_path / "report.md").read_text()
    )


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(InputError, match=r"Cannot write .*taken"):
        run.write(results(failed()), tmp_path / "taken")


def test_failures_come_with_their_cause_and_the_end_of_their_log(tmp_path):
    made = made_up.troubled(tmp_path)
    (table,), (log,) = blocks(failures, made, Table), blocks(failures, made, Code)
    statuses = ["failed", "timeout", "unavailable", "unsupported", "pending"]
    assert [row["status"] for row in rows(table)] == statuses
    assert rows(table)[0]["cause"] == "Rank 1 was killed by SIGKILL."
    assert log.text.endswith("MemoryError: <b>rank 1</b>")
    assert len(log.text) <= failures.LOG_BYTES


@pytest.mark.parametrize("log", ["absent.log", "../private.txt", "link.log", "."])
def test_only_a_log_inside_the_folder_is_read(log, tmp_path):
    (tmp_path / "private.txt").write_text("private")
    (tmp_path / "run").mkdir()
    (tmp_path / "run/link.log").symlink_to(tmp_path / "private.txt")
    assert blocks(failures, results(failed(log=log), folder=tmp_path / "run"), Code) == []


def test_steps_add_up_to_the_time():
    seen, hidden = cell("spark"), cell("spark-ml")
    for sample in hidden.samples:
        sample.phases = {}
    assert time.split(seen)["scheduling"] == pytest.approx(2.7 * 0.14)
    assert list(time.split(hidden)) == ["whole fit", "predicting"]
    assert [sum(time.split(c).values()) for c in (seen, hidden)] == pytest.approx([3, 3])


def test_what_is_unknown_of_a_remote_cell_is_not_zero():
    remote = cell("spark", remote=True, peak_memory=None, price=3600.0)
    for sample in remote.samples:
        sample.cpu = None
    (table,) = blocks(resources, results(cell(), remote), Table)
    row = rows(table)[1]
    assert (row["peak memory"], row["CPU time"], row["cost from cold"]) == ("", "", "$11.30")


def test_speed_up_and_rows_have_figures_and_tables():
    made = made_up.suite(["late"], ["local", "spark"], workers=(1, 16), sizes=(10**5, 10**7))
    over_workers, over_rows = blocks(scaling, made, Table)
    assert rows(over_workers)[0]["speed-up"] == str(Timing(made).warm(*made.cells[:2]))
    assert rows(over_workers)[0]["note"] == "more workers than cores"
    assert rows(over_rows)[1]["beats the plain library"].startswith("from 10,000,000 rows; the")
    assert len(blocks(scaling, made, Figure)) == 8


@pytest.mark.parametrize(("metric", "worst"), [("rmse", "high"), ("auc", "low")])
def test_the_worst_models_come_first_and_the_unscored_are_named(metric, worst):
    many = made_up.many_models(["low", "high", "tiny"], metrics={metric: 0.7})
    for model, score in zip(many.models, [0.6, 0.9, None], strict=True):
        model.metrics, model.reason = {metric: score}, None if score else "It has one class."
    spread, ranked, unscored = map(rows, blocks(models, results(many), Table))
    assert (spread[0]["scored"], spread[0]["median"]) == ("2 of 3", "0.7500")
    assert ranked[0]["model"] == worst
    assert (unscored[0]["models"], unscored[0]["why"]) == ("tiny", "It has one class.")


def test_the_suite_can_be_copied_back_and_each_set_of_parameters_is_shown():
    suite = {"repeats": 3, "timeout": None, "workloads": {"a b": {"data": "x.csv", "task": None}}}
    made = results(cell(), cell("spark"), cell("spark-ml", params={"maxDepth": 6}), suite=suite)
    command, toml = blocks(reproduce, made, Code)
    assert command.text == made.command
    assert tomllib.loads(toml.text) == {"repeats": 3, "workloads": {"a b": {"data": "x.csv"}}}
    shared, own = blocks(reproduce, made, Table)[-2:]
    assert shared.caption.startswith("xgboost on local and spark")
    assert rows(own) == [{"parameter": "maxDepth", "value": "6"}]


def test_an_engine_keeps_its_colour():
    others = cell("big", kind="spark"), cell("dask", kind="class")
    few = RunCells(results(cell("spark"))).styles
    many = RunCells(results(*others, *map(cell, made_up.ENGINES))).styles
    assert few["spark"] == many["spark"]
    assert len({s.colour for s in many.values()}) == len({s.marker for s in many.values()}) == 7


def printed(blocks):
    screen = Console(file=StringIO(), width=80)
    render(Document("", blocks), screen)
    return [line.rstrip() for line in screen.file.getvalue().strip().splitlines()]


def test_the_terminal_summary_leads_with_the_answer_and_its_tables_fit_80_columns():
    made = made_up.suite(["late"])
    made.cells.append(failed("dask", log="a.log"))
    lines = printed(terminal.summary(made))
    assert lines[0].startswith("Use one machine")
    table = lines[lines.index("late · xgboost · 2 workers") + 1 :][:5]
    assert max(map(len, table)) <= 80
    assert re.fullmatch(r"beam +0.7716 ± 0.0032 +3.34 s ± 0.04 .* slower +identical", table[3])
    assert (
        "late · xgboost · dask · 2 workers, failed: Rank 1 was killed by SIGKILL. (log: a.log)"
        in lines
    )


def test_the_terminal_names_the_cell_of_a_caveat_that_is_not_the_whole_engines():
    made = made_up.suite(["late"])
    made.cells[0].caveats = ["It was still speeding up."]
    for beam in (c for c in made.cells if c.engine == "beam"):
        beam.caveats = ["It bins otherwise."]
    lines = printed(terminal.summary(made))
    assert "late · xgboost · local · 2 workers: It was still speeding up." in lines
    assert "beam: It bins otherwise." in lines


def test_the_terminal_has_no_column_of_ratios_without_any():
    assert "vs local" not in "".join(printed(terminal.summary(results(cell()))))


def test_a_finished_workload_has_its_answer_while_another_is_pending():
    made = made_up.suite()
    for pending in made.cells[6:]:
        pending.status, pending.samples = "pending", []
    text = "\n".join(printed(terminal.workload_answer(made, ("late", None))))
    assert text.startswith("late\n- Use one machine")
    assert not re.search("delay|finish|On late", text)


def test_folds_and_coverage_are_shown_beside_the_score():
    made = results(cell(metrics={"pinball": 1.23, "coverage": 0.887}, spread={"pinball": 0.011}))
    workload = made.workloads[0]
    workload.metric, workload.folds, workload.metric_parameter = "pinball", 5, 0.9
    note = "SD 0.011 over 5 folds, coverage 88.7% for the 0.9 quantile"
    assert note in "".join(printed(terminal.summary(made)))
    assert rows(blocks(quality, made, Table)[0])[0]["note"] == note


def test_folds_are_called_folds_and_those_without_a_score_are_not_counted():
    folds = [
        ModelScore(
            name=f"fold {n}",
            rows=RowCounts(train=6, test=3),
            metrics={"auc": auc},
            constant=auc == 0.5,
        )
        for n, auc in enumerate([0.5, 0.7, None], 1)
    ]
    made = results(cell(models=folds, spread={"auc": 0.14}))
    made.workloads[0].folds = 3
    text = "".join(printed(terminal.summary(made)))
    assert "SD 0.14 over 2 of 3 folds" in text
    assert "In 1 fold, the model predicts one value" in text


def test_the_terminal_summary_does_not_import_matplotlib():
    code = "import sys, boostbench.reports.pages.terminal; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-P", "-c", code], check=True)


def test_results_in_a_notebook():
    made = results(cell(workload="=<b>"), failed(workload="=<b>"))
    frame = made.to_pandas()
    assert list(frame["workload"]) == ["=<b>", "=<b>"]
    assert frame["time"][0] == pytest.approx(3.0)
    assert list(frame["auc"].isna()) == [False, True]
    assert "<table>" in made._repr_html_()
    assert not re.search("<(b|script|style|button)\\b", made._repr_html_())


def test_a_large_run_draws_each_workloads_largest_size_and_says_so():
    cells = RunCells(made_up.large())
    assert [p.title for p in cells.plotted] == ["late · 3,000,000 rows", "delay · 3,000,000 rows"]
    assert cells.figures()[0].text.startswith("Figures are drawn for 2 of the 10 workloads")


def test_the_note_follows_the_metrics_of_every_workload():
    made = results(cell(spread={"auc": 0.01}), cell(workload="delay", metrics={"mae": 2.0}))
    made.workloads[0].folds = 5
    assert blocks(quality, made, Table)[0].header[-2:] == ["MAE", "note"]


def test_with_folds_each_row_is_counted_once():
    made = results(cell(rows={"train": 6000, "test": 3000}))
    made.workloads[0].folds = 3
    listed = [row for table in blocks(reproduce, made, Table) for row in rows(table)]
    assert {"item": "rows", "value": "3,000, in 3 folds"} in listed
