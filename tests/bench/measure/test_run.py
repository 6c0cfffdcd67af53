"""`boostbench run`, as a user types it."""

import errno
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

import boostbench
from boostbench.api import resolve
from boostbench.cli.options import assignments
from boostbench.conformance import tables
from boostbench.errors import InputError
from boostbench.measure import output_dir, resume, run
from boostbench.reports.results import Results
from boostbench.suite import plan, schema, workload
from tests.reports import made_up
from tests.support import stalling_server
from tests.support.paths import CHECKOUT
from tests.support.processes import holders, small, write_suite

ONE_CELL = ["--engines", "local", "--libraries", "lightgbm", "--repeats", "2"]


def command(*arguments):
    program = Path(sys.executable).with_name("boostbench")
    return subprocess.run([program, *arguments], capture_output=True, text=True, timeout=900)


def test_a_table_and_a_target_give_results_and_a_suite_that_runs_again():
    tables.shops().to_csv("shops.csv", index=False)
    done = command("run", "--data", "shops.csv", "--target", "sold", "--out", "out", *ONE_CELL)
    assert done.returncode == 0, done.stderr
    assert 'positive class "' in done.stdout
    assert "categorical: shop" in done.stdout
    assert len(done.stderr.splitlines()) <= 3
    [cell] = json.loads(Path("out/results.json").read_text())["cells"]
    assert (cell["status"], cell["rows"]["test"], len(cell["samples"])) == ("ok", 600, 2)
    assert min(cell["startup"], cell["peak_memory"], cell["cold"]["total"]) > 0
    assert cell["samples"][0]["total"] == cell["samples"][0]["fit"] + cell["samples"][0]["predict"]
    assert cell["mlflow_run_id"]
    assert cell["model"] == "models/shops-lightgbm-local-2.txt"
    stored = pd.read_parquet(Path("out", cell["predictions"]))
    assert stored["label"].tolist() == tables.shops()["sold"][stored["row"]].astype(int).tolist()
    assert Path("out/report.html").exists()
    assert boostbench.Results.load("out").cells[0].metrics == cell["metrics"]

    again = boostbench.run("out/suite.toml", cold=True, repeats=1, quiet=True)
    assert again.cells[0].metrics == cell["metrics"]
    assert again.to_pandas()["engine"].tolist() == ["local"]

    before = Path("out/results.json").read_bytes()
    refused = command("run", "out/suite.toml", "--out", "out")
    assert (refused.returncode, Path("out/results.json").read_bytes()) == (2, before)


def test_groups_from_python_give_scores_curves_and_one_archive():
    results = boostbench.run(
        data=tables.shops(),
        target="sold",
        group_by="shop",
        curves=True,
        params={"rounds": 12},
        engines="local",
        libraries="xgboost",
        repeats=1,
        quiet=True,
    )
    [cell] = results.cells
    assert sorted(model.name for model in cell.models) == ["east", "north", "quiet", "south"]
    assert len(cell.curves.train) == len(cell.curves.test) == 12
    assert cell.curves.test[-1] == pytest.approx(cell.metrics["auc"], abs=1e-4)
    assert cell.curves.train[-1] > cell.curves.train[0]
    assert cell.model.endswith(".zip")


@pytest.mark.parametrize(
    ("arguments", "nearest"),
    [
        (["quik"], "quick"),
        (["quick", "--engines", "baem"], "beam"),
        (["--data", "diabetes", "--target", "progresion"], "progression"),
    ],
)
def test_a_mistake_exits_2_in_one_line_with_nothing_run(arguments, nearest):
    done = command("run", *arguments)
    assert done.returncode == 2
    [line] = done.stderr.splitlines()
    assert line.endswith(f'Did you mean "{nearest}"?')
    assert not list(Path().iterdir())


def test_a_dry_run_counts_the_jobs_and_starts_none():
    done = command("run", "quick", "--dry-run", "--workers", "1,2")
    assert "12 cells and 96 jobs" in done.stdout
    assert not list(Path().iterdir())


def test_list_and_help_import_nothing_heavy(monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    listed, helped = command("list"), command("--help")
    assert all(name in listed.stdout for name in ("forecast", "diabetes", "spark-ml", "max_depth"))
    imported = {
        line.split("|")[-1].strip() for line in (listed.stderr + helped.stderr).splitlines()
    }
    assert "typer" in imported
    assert not imported & {"numpy", "pyarrow", "mlflow"}


@pytest.mark.parametrize(
    ("engine", "fields", "code"),
    [
        ("spark", {"verdict": "equivalent"}, 0),
        ("spark", {"verdict": "different"}, 1),
        ("spark-ml", {"verdict": "different"}, 0),
        ("spark", {"status": "unsupported"}, 0),
        ("spark-ml", {"status": "unavailable"}, 1),
        ("beam", {"status": "timeout"}, 1),
    ],
)
def test_exit_codes(engine, fields, code):
    cell = made_up.cell(engine, [1.0], verdict=fields.get("verdict", "identical"))
    cell.status = fields.get("status", "ok")
    assert run.exit_code(made_up.results(cell)) == code


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_works_installed_outside_the_checkout(source):
    def uv(*arguments):
        subprocess.run([shutil.which("uv"), *arguments, "-q"], check=True)

    subprocess.run(["git", "clone", "-q", CHECKOUT, "clone"], check=True)
    requirement = f"git+{Path('clone').absolute().as_uri()}"
    if source == "wheel":
        uv("build", "--wheel", "clone", "--out-dir", "dist")
        [requirement] = Path("dist").glob("*.whl")
    uv("venv", "env", "--python", sys.executable)
    uv("pip", "install", "--python", "env", requirement)
    shutil.rmtree("clone")
    variables = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    subprocess.run(
        ["env/bin/boostbench", "run", "quick", "--out", "out"], check=True, env=variables
    )
    assert {cell.status for cell in boostbench.Results.load(Path("out")).cells} == {"ok"}
    imported = subprocess.run(["env/bin/python", "-c", "import datasets"], capture_output=True)
    assert b"No module named 'datasets'" in imported.stderr


PRINTING = """
import json

class Engine:
    def __init__(self, **options):
        print("options", options, json.loads(options["blob"])["k"], options["dsn"].split(":")[2])
        raise ValueError(f"refused {options}")
"""


def test_no_value_of_an_option_is_stored_or_shown(capsys):
    Path("printing.py").write_text(PRINTING)
    options = {
        "login": {"user": "bob", "value": "QQone1"},
        "args": ["-p", "QQtwo2"],
        "dsn": "postgresql://bob:QQ3@QQfour@127.0.0.1/db",
        "blob": '{"k": "QQfive5"}',
    }
    engine = {"mine": {"class": "printing:Engine", "options": options}}
    file = write_suite("suite.toml", engine, reference="mine", libraries=["lightgbm"])
    [cell] = boostbench.run(file, out="out").cells
    assert "refused" in cell.reason
    assert "'dsn': '***'" in Path("out", cell.log).read_text()
    assert "QQ" not in "".join(capsys.readouterr())
    for secret in ("QQone1", "QQtwo2", "QQ3@", "QQfour", "QQfive5"):
        assert not holders(secret, "out", "mlflow.db", "mlruns")


def with_options(**options):
    table = {"engine": {"mine": {"class": "a:B", "options": options}}, "workloads": small()}
    built = schema.build(table, name="s", source="s", folder=Path.cwd(), libraries="lightgbm")
    return built, [workload.prepare_workload(built, "small", None)], plan.cells(built), Path.cwd()


def test_resuming_notices_a_changed_hidden_value():
    resume.start_record(*with_options(mode="hist")).save()
    assert resume.resume_record(*with_options(mode="hist")).suite["engine"]["mine"]["options"] == {
        "mode": "***"
    }
    with pytest.raises(InputError, match="the suite's `engine`"):
        resume.resume_record(*with_options(mode="exact"))


def test_a_record_that_hid_less_is_resumed_and_then_hides_all():
    options = {"mode": "hist", "password": "swordfish", "dsn": "db://bob:swordfish@host/x"}
    earlier = resume.start_record(*with_options(**options))
    Path(resume.DIGESTS).unlink()
    earlier.suite["engine"]["mine"]["options"] |= {"mode": "hist", "dsn": "db://***@host/x"}
    earlier.save()
    with pytest.raises(InputError, match="the suite's `engine`"):
        resume.resume_record(*with_options(**options | {"mode": "exact"}))
    resumed = resume.resume_record(*with_options(**options))
    assert set(resumed.suite["engine"]["mine"]["options"].values()) == {"***"}


@pytest.mark.parametrize(
    "name",
    [
        *("report.md", "report.html", "results.csv"),
        *("models/a", "logs/a", "predictions/a", ".staging/a", ".reserve"),
    ],
)
def test_a_run_is_refused_where_a_users_file_is_in_the_way(name):
    (file := Path("out", name)).parent.mkdir(parents=True)
    file.write_text("mine")
    with pytest.raises(InputError, match=f"{Path(name).parts[0]}.*another --out"):
        boostbench.run(write_suite("suite.toml", {}, engines="local"), out="out", quiet=True)
    assert [path for path in Path("out").rglob("*") if path.is_file()] == [file]
    assert file.read_text() == "mine"


def test_a_paired_run_is_refused_before_it_starts():
    Path("comparison.md").write_text("mine")
    with (
        pytest.raises(InputError, match=r"comparison\.md"),
        output_dir.lock_output_dir(Path(), "s", False),
    ):
        pass


def test_a_full_disk_during_the_report_advises_resuming(monkeypatch, capsys):
    def write_bytes(path, content, write=Path.write_bytes):
        if "report" in path.name:
            write(path, content[:100])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, content)

    file = write_suite("suite.toml", {}, engines="local", libraries="lightgbm")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_bytes)
        assert run.exit_code(boostbench.run(file, out="out", quiet=True)) == 0
    assert "No space left on device. Make room, and run again with: --out out --resume" in (
        capsys.readouterr().err
    )
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "unknown://store")
    boostbench.run(file, out="out", resume=True, quiet=True)
    assert Path("out/report.html").exists()
    assert capsys.readouterr().err.splitlines()[-1].startswith("The results are safe.")


def test_a_stalled_upload_ends_the_cell_and_the_command(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "unknown://store")
    with stalling_server.store(monkeypatch) as server:
        engine = {"local": {"staging": server.uri}}
        file = write_suite("suite.toml", engine, libraries="lightgbm", timeout=4)
        began = time.monotonic()
        assert command("run", file, "--out", "out").returncode == 1
        assert time.monotonic() - began < 90
        assert server.asked.is_set()
    assert "ran past the timeout of 4 s" in Results.load("out").cells[0].reason


def test_a_parameter_on_the_command_line_is_read_as_in_a_suite_and_reaches_every_workload():
    texts = ["rounds=50", "learning_rate = .5", "objective=poisson", "monotone={ a = 1 }"]
    params = {"rounds": 50, "learning_rate": 0.5, "objective": "poisson", "monotone": {"a": 1}}
    assert assignments(texts) == params
    assert [w.params for w in resolve("flights", params=params).workloads.values()] == [params] * 2
    assert resolve("quick", params={"max_depth": 2}).workloads["quick"].params["rounds"] == 20
    with pytest.raises(InputError, match="NAME=VALUE"):
        assignments(["rounds"])
    with pytest.raises(InputError, match='Did you mean "rounds"'):
        resolve("quick", params={"round": 5})


def test_a_precision_may_be_in_percent_and_a_bad_one_is_not_blamed_on_the_file():
    assert [resolve("quick", precision=text).precision for text in ("2.5%", "0.025")] == [0.025] * 2
    with pytest.raises(InputError, match=r"^the option precision: input should be less than 1"):
        resolve("quick", precision="5")


def test_a_budget_replaces_a_files_repeats():
    assert resolve("forecast").repeats == 1
    assert resolve("forecast", budget=60).repeats is None
