"""Twenty faults at random moments. Each attempt at a run meets one, and the next resumes it."""

import random
import time
from contextlib import suppress

import psutil
import pytest

from boostbench.process.server import STOP_SECONDS
from tests.cluster import runs
from tests.support.paths import SUPPORT
from tests.support.processes import BOOSTBENCH, cells, small, until, write_suite

pytestmark = pytest.mark.cluster

TIMEOUT, REPEATS = 60, 12
# Beyond the timeout, to stop the engine, clear its staging, and write the report.
GRACE = STOP_SECONDS + 40
RUNS = [
    ("beam", "xgboost", "rank harness rank harness"),
    ("beam", "lightgbm", "harness rank rank harness"),
    ("beam-on-s3", "lightgbm", "link rank link"),
    ("spark", "xgboost", "jvm harness rank jvm"),
    ("standalone", "lightgbm", "link harness"),
    ("standalone", "xgboost", "rank jvm harness"),
]
assert sum(len(faults.split()) for *_, faults in RUNS) == 20


class Run:
    def __init__(self, hosts, folder, suite, remote):
        self.hosts, self.folder, self.suite = hosts, folder, suite
        self.places = hosts.workers if remote else [hosts.driver]
        self.daemons = self.everything()
        self.out = None

    def everything(self):
        return {p for host in [self.hosts.driver, *self.hosts.workers] for p in host.processes()}

    def samples(self):
        return [sample for cell in cells(self.out) for sample in cell["samples"]]

    def launch(self):
        """Resume the run or, if it has shrugged its last fault off, begin another."""
        resume = self.out is not None and cells(self.out)[0]["status"] != "ok"
        self.out = self.out if resume else self.folder / f"out-{time.time_ns()}"
        command = [BOOSTBENCH, "run", self.suite, "--out", self.out, *["--resume"] * resume]
        self.harness = self.hosts.driver.start(*command, log="run.log", cwd=self.folder)

    def victims(self, fault):
        assert self.harness.poll() is None, (self.folder / "run.log").read_text()
        if fault == "harness":
            return psutil.Process(self.harness.pid).children()
        found = []
        for process in {p for host in self.places for p in host.processes()} - self.daemons:
            with suppress(psutil.Error):
                words = " ".join(process.cmdline())
                forked = words == " ".join(process.parent().cmdline())
                if fault == "jvm" and process.name() == "java" and "launcher" not in words:
                    found.append(process)
                if fault == "rank" and forked and ("forkserver" in words or "pyspark" in words):
                    found.append(process)
        return found

    def inject(self, fault, chance):
        before = len(self.samples())
        until(lambda: len(self.hosts.driver.processes()) > 1 and cells(self.out))
        # Half of the faults come while the engine starts or warms up, and half among the samples.
        if chance.random() < 0.5:
            until(lambda: len(self.samples()) > before)
        if fault != "link":
            until(lambda: self.victims(fault))
        time.sleep(chance.uniform(0, 0.4 if len(self.samples()) > before else 3))
        if fault == "link":
            chance.choice(self.places).link(up=False)
        else:
            chance.choice(until(lambda: self.victims(fault))).kill()

    def suffer(self, fault, chance):
        self.launch()
        try:
            self.inject(fault, chance)
            began, seen = time.monotonic(), self.samples()
            code = self.harness.wait(TIMEOUT + GRACE)
        finally:
            for host in self.places:
                host.link(up=True)
        seconds, [cell] = time.monotonic() - began, cells(self.out)
        print(f"{fault}: exit {code} in {seconds:.0f} s, {len(seen)} samples, {cell['reason']}")
        assert code == (-9 if fault == "harness" else int(cell["status"] != "ok"))
        assert "Traceback" not in (self.folder / "run.log").read_text()
        assert self.samples()[: len(seen)] == seen
        until(lambda: self.everything() <= self.daemons, 60)

    def finish(self):
        if cells(self.out)[0]["status"] != "ok":
            kept = self.samples()
            self.launch()
            assert self.harness.wait(600) == 0, (self.folder / "run.log").read_text()
            assert self.samples()[: len(kept)] == kept
        assert len(self.samples()) == REPEATS


@pytest.mark.parametrize(("kind", "library", "faults"), RUNS)
def test_faults_lose_nothing_and_the_run_is_finished(request, hosts, folder, kind, library, faults):
    if kind == "standalone":
        engine = request.getfixturevalue("standalone")
    elif kind == "beam-on-s3":
        request.getfixturevalue("bucket")
        engine = {"type": "beam", "staging": runs.s3("staging")}
    else:
        engine = {"type": kind}
    keys = {"reference": "it", "libraries": [library], "timeout": TIMEOUT, "repeats": REPEATS}
    suite = write_suite(folder / "suite.toml", {"it": engine}, workloads=small(rounds=30), **keys)
    run, chance = Run(hosts, folder, suite, kind == "standalone"), random.Random(faults)
    for fault in faults.split():
        run.suffer(fault, chance)
    run.finish()


def test_a_full_disk_costs_one_cell(hosts, folder):
    (folder / "disk").mkdir()
    (folder / "broken").touch()
    hosts.driver.run("mount", "-t", "tmpfs", "-o", "size=12m", "none", folder / "disk")
    engines = {
        "first": {"class": "faulty_engines:Sound"},
        "greedy": {"class": "faulty_engines:Greedy", "options": {"file": "disk/ballast"}},
        "last": {"class": "faulty_engines:Sound"},
    }
    suite = write_suite(folder / "suite.toml", engines, reference="first", libraries=["lightgbm"])
    paths = SUPPORT
    command = [BOOSTBENCH, "run", suite, "--out", "disk/out"]
    hosts.driver.run(*command, cwd=folder, code=1, PYTHONPATH=paths)
    hosts.driver.run("cp", "-r", "disk/out", "out", cwd=folder)
    assert [cell["status"] for cell in cells(folder / "out")] == ["ok", "failed", "ok"]
    assert "No space left" in cells(folder / "out")[1]["reason"]
    assert (folder / "out/report.html").stat().st_size > 0
