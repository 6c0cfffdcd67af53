import json
import logging
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boostbench.cli.log import log as log_command
from boostbench.errors import InputError, NotFound
from boostbench.reports.results import Results
from boostbench.tracking import TrackingError, fields
from boostbench.tracking.locate import locate
from boostbench.tracking.log import log
from boostbench.tracking.store import MlflowClient, connect
from tests.bench.tracking.stored import record
from tests.reports import made_up

LOG = [sys.executable, "-Pc", "from boostbench.cli import main; main()", "log"]


@pytest.fixture(autouse=True)
def nothing_warns(recwarn):
    heard = []
    listener = logging.Handler(logging.WARNING)
    listener.emit = heard.append
    logging.getLogger("mlflow").addHandler(listener)
    yield
    logging.getLogger("mlflow").removeHandler(listener)
    assert [line.getMessage() for line in heard if line.levelno == logging.WARNING] == []
    assert [str(w.message) for w in recwarn if w.category is not ResourceWarning] == []


def runs(store):
    return list(store.search({}))


def steps(store, run_id, key):
    history = store.client.get_metric_history(run_id, key)
    return [metric.value for metric in sorted(history, key=lambda metric: metric.step)]


def artifact(store, run_id, name):
    return Path(store.client.download_artifacts(run_id, name)).read_text()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def test_a_parent_for_the_suite_and_a_child_for_each_cell(store):
    results = record(made_up.cell(times=(3.0, 4.0, 8.0)), made_up.failed())
    log(results)

    assert Results.load(results.folder) == results
    good, bad = (store.client.get_run(cell.mlflow_run_id) for cell in results.cells)
    assert len(runs(store)) == 3
    assert good.info.run_name == "late-xgboost-local-2"
    assert (good.info.status, bad.info.status) == ("FINISHED", "FAILED")
    assert bad.data.tags["reason"] == "Rank 1 was killed by SIGKILL."
    assert good.data.params.items() >= {"engine": "local", "max_depth": "6"}.items()
    assert good.data.metrics.items() >= {"auc": 0.7716, "mean_total": 5.0}.items()
    assert steps(store, good.info.run_id, "total") == [3.0, 4.0, 8.0]
    tags = {
        "mlflow.parentRunId": results.mlflow_run_id,
        "mlflow.source.git.commit": results.git.commit,
        "versions.xgboost": "3.2.0",
        "hardware.cores": "8",
        "parity": "identical",
    }
    assert good.data.tags.items() >= tags.items()
    assert artifact(store, results.mlflow_run_id, "report.html") == "<p>The report.</p>"


def test_three_thousand_models_are_one_run_with_curves_as_steps(store):
    results = record(made_up.many_models([f"shop {n}" for n in range(3000)]))
    log(results)

    (cell,) = results.cells
    assert len(runs(store)) == 2
    assert len(json.loads(artifact(store, cell.mlflow_run_id, "cell.json"))["models"]) == 3000
    assert steps(store, cell.mlflow_run_id, "train_rmse") == cell.curves.train
    assert steps(store, cell.mlflow_run_id, "test_rmse") == cell.curves.test


def test_long_and_odd_values_are_kept(store):
    names = [f"größe of the feature [{n}]" for n in range(600)]
    params = {"feature_names": names, "a(b)": 1, "a[b]": 2, "../up": 3, "workers": 7}
    results = record(made_up.cell(workload="a/b (v2)", params=params), name="it's `odd`")
    results.workloads[0].features = names
    log(results)

    run_id = results.cells[0].mlflow_run_id
    logged = store.client.get_run(run_id).data.params
    assert logged["workload"] == "a/b (v2)"
    assert (logged["workers"], logged["xgboost.workers"]) == ("2", "7")
    assert [logged[fields.key(name)] for name in ("a(b)", "a[b]", "../up")] == ["1", "2", "3"]
    assert logged["feature_names"].endswith("(in full in cell.json)")
    assert logged["data.features"].endswith("(in full in the parent run's results.json)")
    assert json.loads(artifact(store, run_id, "cell.json"))["params"] == params
    assert locate(run_id).workloads[0].features == names


@given(st.text(max_size=300) | st.text("./ a:", max_size=4), st.text(max_size=5))
def test_any_name_becomes_a_key_of_its_own(name, other):
    from mlflow.utils.validation import _validate_metric, _validate_param

    _validate_param(fields.key(name), "")
    _validate_metric(fields.key(name), 0.0, 0, 0)
    assert (fields.key(name) == fields.key(other)) == (name == other)


def test_a_metric_that_is_nan_is_left_out_and_null_in_json(store):
    results = record(made_up.cell(metrics={"auc": float("nan"), "pr_auc": None, "logloss": 0.4}))
    log(results)

    metrics = store.client.get_run(results.cells[0].mlflow_run_id).data.metrics
    assert metrics["logloss"] == 0.4
    assert not metrics.keys() & {"auc", "pr_auc"}
    saved = json.loads(artifact(store, results.mlflow_run_id, "results.json"))
    assert saved["cells"][0]["metrics"]["auc"] is None
    first = results.cells[0].mlflow_run_id
    log(again := Results.load(results.folder))
    assert again.cells[0].mlflow_run_id == first


@pytest.mark.parametrize("call", ["create_run", "log_batch", "log_artifacts", "set_terminated"])
@pytest.mark.parametrize("after", [1, 2, 3])
def test_logging_that_was_cut_short_doubles_nothing(store, monkeypatch, call, after):
    results = record(made_up.cell(), made_up.cell("beam"), made_up.cell("spark"))
    real, calls = getattr(MlflowClient, call), []

    def interrupted(*args, **kwargs):
        calls.append(real(*args, **kwargs))
        if len(calls) == after:
            raise KeyboardInterrupt
        return calls[-1]

    monkeypatch.setattr(MlflowClient, call, interrupted)
    with pytest.raises(KeyboardInterrupt):
        log(results)
    log(results := Results.load(results.folder))

    assert [run.info.status for run in runs(store)] == ["FINISHED"] * 4
    for cell in results.cells:
        assert steps(store, cell.mlflow_run_id, "total") == [3.0, 3.1, 2.9]


def test_a_resumed_run_keeps_its_finished_cells_and_replaces_the_retried(store):
    results = record(made_up.cell(), made_up.failed("beam"), made_up.failed(status="pending"))
    log(results)
    parent, kept = results.mlflow_run_id, results.cells[0].mlflow_run_id
    assert store.client.get_run(parent).info.status == "KILLED"

    results.cells[1:] = [made_up.cell("beam"), made_up.cell("spark")]
    log(results)

    assert (results.mlflow_run_id, results.cells[0].mlflow_run_id) == (parent, kept)
    assert [run.info.status for run in runs(store)] == ["FINISHED"] * 4
    assert locate(parent).cells == results.cells


def test_locate_by_folder_file_and_run_id(store):
    results = record()
    log(results)

    child = results.cells[1].mlflow_run_id
    for name in results.folder, results.folder / "results.json", results.mlflow_run_id, child:
        assert locate(str(name)).model_dump() == results.model_dump()
    for name in "nowhere", ".", "0" * 32:
        with pytest.raises(NotFound):
            locate(name)


def test_a_branch_is_its_latest_finished_run(store):
    old, new = record(hour=1), record(hour=2)
    other_suite, other_branch = record(hour=3, name="quick"), record(hour=4, branch="it's")
    unfinished = record(made_up.failed(status="pending"), hour=5)
    for results in new, old, other_suite, other_branch, unfinished:
        log(results)

    assert locate("branch:main").id == other_suite.id
    assert locate("branch:it's").id == other_branch.id
    assert locate("branch:main", like=other_branch).id == new.id
    assert locate("branch:main", like=new).id == old.id
    with pytest.raises(NotFound, match='Did you mean "main"'):
        locate("branch:mian")


def test_reading_creates_no_store():
    with pytest.raises(NotFound, match="no MLflow store"):
        locate("branch:main")
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("uri", ["http://{}/?token=s3cr%40t", "postgresql://{}/mlflow"])
def test_a_store_that_is_down_is_named_without_its_password(store, monkeypatch, capfd, uri):
    results, where = record(), f"127.0.0.1:{free_port()}"
    with monkeypatch.context() as down:
        down.setenv("MLFLOW_TRACKING_URI", uri.format(f"ada:s3cr%40t@{where}"))
        down.setattr(time, "sleep", lambda seconds: pytest.fail("It waited to try again."))
        with pytest.raises(TrackingError, match=f"(?s){where}.*refused.*boostbench log") as raised:
            log(results)
    assert "s3cr" not in str(raised.getrepr(style="native")) + "".join(capfd.readouterr())

    log(Results.load(results.folder))
    assert len(runs(store)) == 3


def test_a_server_that_never_answers_is_given_up_on(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
        with pytest.raises(TrackingError, match="timed out"):
            log(record())


def test_the_command_overwrites_no_other_results():
    folder = record().folder
    before = (folder / "results.json").read_bytes()
    (folder / "baseline.json").write_text(record().model_dump_json())
    with pytest.raises(InputError, match="a folder of its own"):
        log_command(folder / "baseline.json")
    assert (folder / "results.json").read_bytes() == before


def test_a_file_that_is_no_store_is_left_alone():
    Path("mlflow.db").write_text("Notes, and not a database. " * 9)
    with pytest.raises(TrackingError, match="not a database"):
        log(record())
    assert Path("mlflow.db").read_text().startswith("Notes")


@pytest.mark.slow
def test_two_first_runs_at_once_are_both_recorded():
    records = [record(), record()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    for process in [subprocess.Popen([*LOG, r.folder], **pipes) for r in records]:
        assert (process.communicate()[1], process.returncode) == ("", 0)
    with connect() as store:
        assert len(runs(store)) == 6


@pytest.fixture
def server(store, store_uri):
    port = free_port()
    command = [sys.executable, "-Pm", "mlflow", "server", "--host", "127.0.0.1", "--workers", "1"]
    command += ["--port", str(port), "--backend-store-uri", store_uri]
    settings = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with Path("server.log").open("w") as output:
        process = psutil.Popen(command, env=settings, stdout=output, stderr=output)
    try:
        while "startup complete" not in (said := Path("server.log").read_text()):
            assert process.poll() is None, said
            time.sleep(0.1)
        time.sleep(0.2)
        yield f"127.0.0.1:{port}"
    finally:
        for started in [*process.children(recursive=True), process]:
            started.kill()
        process.wait()


@pytest.mark.slow
def test_a_real_server(server, monkeypatch, capfd):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ada:s3cret@{server}")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "on the server")
    results = record(made_up.cell(workload="a/b (v2)"), made_up.many_models(["a"], "beam"))
    log(results)
    log(results)

    assert capfd.readouterr() == ("", "")
    assert locate("branch:main").model_dump() == results.model_dump()
    assert list(Path("mlartifacts").rglob("report.html"))
    with connect() as store:
        assert len(runs(store)) == 3
        assert steps(store, results.cells[1].mlflow_run_id, "total") == [3.0, 3.1, 2.9]
        assert "s3cret" not in str(runs(store))


def test_telemetry_is_off():
    assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == "true"
