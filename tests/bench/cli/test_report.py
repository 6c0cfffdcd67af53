import csv
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from boostbench.cli import main
from boostbench.compare.across_runs import cross_run_parity
from boostbench.reports.analysis.matching import Run, matches
from boostbench.reports.results import Noise, RowCounts
from tests.reports.made_up import cell, failed, results


def stored(folder, *cells, shift=0.0, rows=range(50), fingerprint="data"):
    made = results(*cells, folder=folder)
    folder.mkdir()
    table = {
        "row": list(rows),
        "label": [0, 1] * 25,
        "prediction": np.linspace(0.1, 0.8, 50) + shift,
    }
    pq.write_table(pa.table(table), folder / "predictions.parquet")
    for one in made.cells:
        one.predictions = "predictions.parquet"
    for workload in made.workloads:
        workload.fingerprint = fingerprint
    made.save()
    return Run(folder.name, str(folder), made)


@pytest.fixture
def boostbench(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["boostbench", *arguments])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, "".join(capsys.readouterr())

    return run


def test_a_report_is_rebuilt_beside_its_results(boostbench, tmp_path):
    stored(tmp_path / "a", cell())
    code, output = boostbench("report", "a/results.json")
    assert (code, output.splitlines()[-1]) == (0, "Report: a/report.html")
    assert "3.00 s ± 0.10" in (tmp_path / "a/report.md").read_text()


def test_two_runs_go_side_by_side(boostbench, tmp_path):
    stored(tmp_path / "a", cell("local"), cell("beam"))
    stored(tmp_path / "b", cell("local", (6.0, 6.2, 5.8)), cell("spark"), failed("beam"))
    code, output = boostbench("report", "a", "b", "--out", "both")
    assert code == 0
    assert "On the same data, run 2 gives identical models to run 1 (2 cells)." in output
    assert "run 2 took 2.00× as long as run 1" in output
    page = (tmp_path / "both/report.md").read_text()
    assert "| run 2: spark | run 1: local, 2 workers | identical |" in page
    assert "Rank 1 was killed" in page
    assert "other parameters" not in page
    with (tmp_path / "both/results.csv").open(newline="") as file:
        assert [row["run"] for row in csv.DictReader(file)] == list("aabbb")


def test_runs_on_other_data_get_no_parity_and_no_ratio(boostbench, tmp_path):
    stored(tmp_path / "a", cell())
    stored(tmp_path / "b", cell(params={"max_depth": 5}), fingerprint="other")
    _, output = boostbench("report", "a", "b")
    assert "No model of run 2 has one on the same data" in output
    page = (tmp_path / "boostbench-report/report.md").read_text()
    assert "other data in run 2; other parameters in run 2" in page
    assert "run 2 vs run 1" not in page


@pytest.mark.parametrize("arguments", [["nowhere"], ["a", "b", "--out", "a"], ["a", "--out", "b"]])
def test_bad_input_exits_2_and_writes_nothing(arguments, boostbench, tmp_path):
    stored(tmp_path / "a", cell())
    stored(tmp_path / "b", cell())
    code, output = boostbench("report", *arguments)
    assert (code, len(output.splitlines())) == (2, 1)
    assert not list(tmp_path.rglob("report.html"))


@pytest.mark.parametrize(
    ("changes", "fields", "refits", "verdict"),
    [
        ({}, {}, 0, "identical"),
        ({"shift": 0.001}, {}, 1, "unverified"),
        ({"shift": 0.1}, {}, 5, "different"),
        ({"shift": 0.1}, {}, 1, "not identical"),
        ({"shift": 0.001}, {}, 0, "not identical"),
        ({"shift": 0.001}, {"rows": RowCounts(train=9, test=50)}, 0, "different"),
        ({"rows": range(1, 51)}, {}, 0, "not checked"),
    ],
)
def test_parity_between_runs_claims_no_more_than_it_knows(
    changes, fields, refits, verdict, tmp_path
):
    a, b = stored(tmp_path / "a", cell()), stored(tmp_path / "b", cell(**fields), **changes)
    if refits:
        a.results.cells[0].parity.noise = Noise(distance=0.01, gap=0.01, refits=refits)
    assert [cross_run_parity(match).verdict for match in matches([a, b])] == [verdict]


@pytest.mark.parametrize("harm", ["deleted", "cut short", "from MLflow"])
def test_predictions_that_are_not_at_hand_are_not_checked(harm, tmp_path):
    a, b = stored(tmp_path / "a", cell()), stored(tmp_path / "b", cell())
    file = tmp_path / "b/predictions.parquet"
    if harm == "deleted":
        file.unlink()
    elif harm == "cut short":
        file.write_bytes(file.read_bytes()[:99])
    else:
        b.results.folder = None
    (found,) = map(cross_run_parity, matches([a, b]))
    assert (found.verdict, found.doubt) == ("not checked", "The predictions of b cannot be read.")


def test_a_renamed_workload_is_matched_and_an_added_one_is_not(tmp_path):
    a = stored(tmp_path / "a", cell())
    renamed = stored(tmp_path / "b", cell(workload="tardy"))
    added = stored(tmp_path / "c", cell(), cell(workload="deeper"))
    assert [match.cell.workload for match in matches([a, renamed])] == ["tardy"]
    assert [match.cell.workload for match in matches([a, added])] == ["late"]


@pytest.mark.parametrize("name", ["report.md", "report.html", "results.csv"])
def test_a_users_file_is_not_replaced(name, boostbench, tmp_path):
    stored(tmp_path / "a", failed())
    assert boostbench("report", "a", "--out", "notes")[0] == 0
    (tmp_path / "notes" / name).write_text("# Benchmark notes\n")
    code, output = boostbench("report", "a", "--out", "notes")
    assert (code, output.split()[0]) == (2, f"notes/{name}")
    assert (tmp_path / "notes" / name).read_text() == "# Benchmark notes\n"


@pytest.mark.parametrize(
    "arguments", [("report", "a"), ("report", "a", "b"), ("compare", "a", "b")]
)
def test_our_own_pages_are_replaced(arguments, boostbench, tmp_path):
    stored(tmp_path / "a", failed())
    stored(tmp_path / "b", failed())
    first = boostbench(*arguments, "--out", "pages")
    assert first[0] != 2
    assert boostbench(*arguments, "--out", "pages") == first
