"""A fault costs one cell, leaves no process behind, and `--resume` runs that cell again."""

import contextlib
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import boostbench
from boostbench.base import system
from boostbench.conformance import tables
from boostbench.engines.driver import wheel
from boostbench.engines.spark import java
from boostbench.errors import InputError, Unavailable
from boostbench.measure.cell_runner import CellRunner
from boostbench.suite import plan, schema, workload
from tests.support.paths import SUPPORT
from tests.support.processes import (
    BOOSTBENCH,
    cells,
    holders,
    namespaces_allowed,
    network_of,
    small,
    sockets,
    until,
    write_suite,
)

SECRET, VARIABLE = "hunter2-planted/secret", "planted-in-the-environment"
slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def ours(monkeypatch):
    """Lists the live processes that this test has started, however far removed."""
    monkeypatch.setenv("PYTHONPATH", str(SUPPORT))
    monkeypatch.setenv("STARTED_BY", mark := uuid.uuid4().hex)

    def find():
        each = psutil.process_iter(["environ"])
        return [p for p in each if (p.info["environ"] or {}).get("STARTED_BY") == mark]

    yield find
    try:
        until(lambda: not find(), 30)
    finally:
        for process in find():
            process.kill()


def faulty(name, **options):
    return {"class": f"faulty_engines:{name}", "options": options}


def faulty_suite(engine, **keys):
    Path("broken").touch()
    keys = {"libraries": ["lightgbm"], "reference": next(iter(engine)), **keys}
    return write_suite("suite.toml", engine, **keys)


@contextlib.contextmanager
def cell_runner(engine, library="lightgbm", workers=2, rounds=3):
    table = {"engine": {"tested": engine}, "engines": ["tested"], "reference": "tested"}
    table |= {"libraries": [library], "workers": [workers], "workloads": small(rounds)}
    built = schema.build(table, name="faults", source="faults", folder=Path.cwd())
    [cell], folder = plan.cells(built), Path.cwd() / uuid.uuid4().hex
    with contextlib.closing(
        CellRunner(cell, workload.prepare_workload(built, "small", None), built, folder)
    ) as made:
        yield made


def cold(runner):
    runner.cold()
    return runner.cell


def active_runs():
    with contextlib.closing(sqlite3.connect("mlflow.db")) as store:
        return store.execute("select count(*) from runs where lifecycle_stage='active'").fetchone()[
            0
        ]


def test_each_fault_costs_one_cell_and_resuming_reruns_it(monkeypatch):
    monkeypatch.setenv("STORE_TOKEN", VARIABLE)
    engines = {
        "sound": faulty("Sound"),
        "crash": faulty("Crashing"),
        "hang": faulty("Hanging"),
        "leak": faulty("Indiscreet", password=SECRET, url=f"jdbc://me:{SECRET}@db/x"),
    }
    file = faulty_suite(engines, timeout=10)
    first = boostbench.run(file, out="out", quiet=True)
    sound, crash, _, leak = first.cells
    assert [cell.status for cell in first.cells] == ["ok", "failed", "timeout", "failed"]
    assert "SIGSEGV" in crash.reason
    assert "refused" in leak.reason
    assert "Connecting with" in Path("out", leak.log).read_text()
    for secret in (SECRET, "hunter2", VARIABLE):
        assert not holders(secret, "out", "mlflow.db", "mlruns")

    for name in ("broken", "fits"):
        Path(name).unlink()
    second = boostbench.run(file, out="out", resume=True, timeout=100, quiet=True)
    assert [(cell.status, cell.parity.verdict) for cell in second.cells] == [
        ("ok", "identical")
    ] * 4
    assert second.cells[0] == sound
    assert "Sound" not in Path("fits").read_text()
    assert (second.mlflow_run_id, active_runs()) == (first.mlflow_run_id, 5)


@pytest.mark.parametrize(
    ("how", "code"),
    [(signal.SIGINT, 130), (signal.SIGKILL, -9), pytest.param(signal.SIGTERM, 130, marks=slow)],
)
def test_however_the_harness_ends_its_jobs_are_stopped_and_no_sample_is_lost(ours, how, code):
    file = faulty_suite({"sound": faulty("Sound", pause=0.5)}, repeats=20)
    harness = subprocess.Popen([BOOSTBENCH, "run", file, "--out", "out"])
    [seen] = until(lambda: [cell for cell in cells("out") if cell["samples"]])
    harness.send_signal(how)
    assert harness.wait(60) == code
    until(lambda: not ours(), 30)
    assert Path("stopped").exists()
    [left] = cells("out")
    assert left["status"] == "pending"

    Path("broken").unlink()
    [cell] = boostbench.run(file, out="out", resume=True, quiet=True).cells
    samples = [sample.model_dump() for sample in cell.samples]
    assert (cell.status, len(samples), active_runs()) == ("ok", 20, 2)
    assert samples[: len(left["samples"])] == left["samples"]
    assert samples[0] == seen["samples"][0]
    assert not list(Path("out").glob(".*"))


def test_resuming_is_refused_once_the_suite_or_the_data_has_changed():
    tables.tiny().to_csv("table.csv", index=False)
    workloads = {"table": {"data": "table.csv", "target": "y"}}
    file = faulty_suite({"sound": faulty("Sound")}, workloads=workloads)
    with pytest.raises(InputError, match="no run to resume"):
        boostbench.run(file, out="out", resume=True, quiet=True)
    boostbench.run(file, out="out", quiet=True)
    before = Path("out/results.json").read_bytes()
    with pytest.raises(InputError, match="the suite's `repeats`"):
        boostbench.run(file, out="out", resume=True, repeats=2, quiet=True)
    tables.tiny()[1:].to_csv("table.csv", index=False)
    with pytest.raises(InputError, match='the data of "table"'):
        boostbench.run(file, out="out", resume=True, quiet=True)
    assert Path("out/results.json").read_bytes() == before


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
@pytest.mark.parametrize(
    ("engine", "library"),
    [
        ("beam", "lightgbm"),
        pytest.param("beam", "xgboost", marks=slow),
        pytest.param("spark", "xgboost", marks=slow),
        pytest.param("spark", "lightgbm", marks=slow),
    ],
)
def test_an_engine_listens_only_on_loopback_and_fails_when_a_rank_is_killed(ours, engine, library):
    def ranks():
        """The two processes that are connected to each other, and have the library loaded."""
        found = [p for p in ours() if "python" in p.name() and not p.children()]
        links = {p: {(s.local, s.remote) for s in sockets(p) if not s.listening} for p in found}
        return [
            p
            for p in found
            if any(ends[::-1] in links[q] for q in found if q != p for ends in links[p])
        ]

    with (
        cell_runner({"type": engine}, library, rounds=10**6) as runner,
        ThreadPoolExecutor(1) as aside,
    ):
        outcome = aside.submit(cold, runner)
        until(lambda: len(list(runner.folder.glob(".staging/*/*/meet/[01]"))) == 2)
        victim = until(ranks)[0]
        # LightGBM listens everywhere while its ranks connect, and no longer.
        time.sleep(1)
        listeners = [s for process in ours() for s in sockets(process) if s.listening]
        victim.kill()
        cell = outcome.result(60)
    assert listeners
    # Each XGBoost rank has one such port throughout. tests/cluster tries them from another host.
    wildcard = [s for s in listeners if not s.local[0].is_loopback]
    assert len(wildcard) == {"xgboost": 2, "lightgbm": 0}[library]
    if namespaces_allowed():
        assert network_of(os.getpid()) not in {s.network for s in listeners}
    assert cell.status == "failed"
    assert any(word in cell.reason for word in ("SIGKILL", "exited unexpectedly", "was killed")), (
        cell.reason
    )
    assert not ours()


def test_more_workers_than_slots_is_a_message():
    with cell_runner(
        {"type": "spark", "master": "local[2]", "deadline": 3000}, workers=4
    ) as runner:
        assert "4 workers need 4 task slots, and local[2] has 2" in cold(runner).reason


@pytest.mark.parametrize("library", ["lightgbm", pytest.param("xgboost", marks=slow)])
def test_two_jobs_at_once_do_not_race_for_a_port(library):
    def sample(runner):
        runner.cold()
        for round in range(3):
            runner.prepare(among=[])
            runner.sample(round, machine=1)
        return [runner.cell.reason, *(each.round for each in runner.cell.samples)]

    beam = {"type": "beam"}
    with (
        cell_runner(beam, library) as one,
        cell_runner(beam, library) as two,
        ThreadPoolExecutor(2) as both,
    ):
        assert list(both.map(sample, [one, two])) == [[None, 0, 1, 2]] * 2


def fake_java(folder, release):
    (program := folder / "bin" / "java").parent.mkdir(parents=True)
    output = f"java.home = {folder}\njava.specification.version = {release}"
    program.write_text(f"#!/bin/sh\necho '{output}' >&2\n")
    program.chmod(0o755)
    return folder


@pytest.mark.parametrize("wrong", ["1.8", "25"])
def test_the_wrong_java_is_passed_over_or_the_right_one_is_named(monkeypatch, tmp_path, wrong):
    async def offline(folder):
        raise OSError("no network")

    monkeypatch.setenv("JAVA_HOME", str(fake_java(tmp_path / "wrong", wrong)))
    monkeypatch.setenv("PATH", str(fake_java(tmp_path / "right", 17) / "bin"))
    assert java.ensure_jdk() == tmp_path / "right"

    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "wrong"))
    monkeypatch.setenv("PATH", str(tmp_path / "wrong" / "bin"))
    monkeypatch.setenv("BOOSTBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(java, "_install", offline)
    with pytest.raises(Unavailable, match=r"PySpark [\d.]+ needs Java .*17.* set JAVA_HOME"):
        java.ensure_jdk()


def test_a_jar_for_another_scala_names_the_pair_that_works(monkeypatch):
    from boostbench.engines.spark import session
    from boostbench.engines.spark.stock import synapseml

    monkeypatch.setattr(session, "scala_version", lambda: "2.13")
    with pytest.raises(Unavailable, match=r"PySpark 3\.5 with SynapseML 1\.1\.3 works"):
        synapseml.fetch_jars()


def test_the_shipped_code_is_enough_for_a_worker_without_boostbench():
    name, content = wheel.wheel()
    Path(name).write_bytes(content)
    libraries = str(Path(psutil.__file__).parents[1])
    code = "from boostbench.engines import job; print(job.__file__)"
    # Without `site`, the installed boostbench is out of sight.
    variables = {"PYTHONPATH": os.pathsep.join([name, libraries])}
    assert name in subprocess.check_output(
        [sys.executable, "-S", "-c", code], env=variables, text=True
    )
    assert wheel.wheel() == (name, content)


def test_a_version_mismatch_is_reported():
    here = system.versions()["lightgbm"]
    with cell_runner(faulty("Outdated")) as runner:
        assert cold(runner).caveats == [f"Workers have lightgbm 0.1, and the driver {here}."]


@pytest.mark.parametrize(
    ("engine", "message"),
    [
        ({"type": "beam", "runner": "DirectRunner"}, 'Name "FnApiRunner" or "PrismRunner"'),
        ({"type": "beam", "options": {"runner": "FlinkRunner"}}, "the engine's `runner`"),
        ({"type": "beam", "runner": "DataFlow"}, 'Did you mean "DataflowRunner"'),
        ({"type": "spark", "conf": {"spark": {"master": "yarn"}}}, "the engine's `master`"),
        ({"type": "spark", "master": "head:7077"}, "spark://"),
        ({"type": "spark", "master": "yarn"}, "need `staging`"),
        ({"type": "spark", "master": "yarn", "staging": "s3a://b/c"}, 'Did you mean "s3"'),
    ],
)
def test_settings_that_would_run_something_else_are_refused(engine, message):
    with pytest.raises(InputError, match=message), cell_runner(engine):
        pass


def test_a_runner_that_cannot_start_is_not_replaced(tmp_path):
    Path("prism").write_text("#!/bin/sh\nexit 1\n")
    options = {"prism_location": str(tmp_path / "prism")}
    with cell_runner({"type": "beam", "runner": "PrismRunner", "options": options}) as runner:
        assert (cold(runner).status, runner.cell.cold) == ("unavailable", None)
    assert "PrismRunner did not start" in runner.cell.reason


def test_doctor_says_what_works_and_how_to_fix_the_rest(monkeypatch):
    Path("a file").touch()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@{address}")
        engines = {
            "far": {"type": "spark", "master": f"spark://{address}", "staging": "shared"},
            "blocked": faulty("Sound") | {"staging": "a file/below"},
        }
        command = [BOOSTBENCH, "doctor", write_suite("s.toml", engines, libraries=["lightgbm"])]
        done = subprocess.run(command, capture_output=True, text=True)
    *lines, last = done.stdout.splitlines()
    faults = dict(line[6:].split(": ", 1) for line in lines if line.startswith("FAULT"))
    assert list(faults) == [
        "staging of blocked",
        "MLflow",
        "lightgbm on far",
        "lightgbm on blocked",
    ]
    assert f"Spark's master does not answer at {address}" in faults["lightgbm on far"]
    assert any(line.startswith("ok    lightgbm on local") for line in lines)
    assert (done.returncode, last, "hunter2" in done.stdout) == (1, "4 problems found.", False)
