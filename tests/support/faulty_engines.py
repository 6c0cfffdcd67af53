"""Engines that go wrong for as long as a file called `broken` is in the working folder."""

import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np

from boostbench.engines.custom.python_class import UserEngine
from boostbench.engines.job import FitReport, RankReport


class Sound:
    """Predicts from the first feature. It imports no library, and so starts at once."""

    def __init__(self, pause=0, **options):
        self.pause, self.options = pause, options

    def start(self, job):
        # In a process group of its own, as PySpark's daemon is.
        subprocess.Popen(["sleep", "600"], process_group=0)

    def fit(self, job):
        with Path("fits").open("a") as fits:
            print(type(self).__name__, file=fits)
        if Path("broken").exists():
            time.sleep(self.pause)
            self.go_wrong(job)

    def go_wrong(self, job):
        pass

    def predict(self, job, model):
        return 1 / (1 + np.exp(-job.read("test").features[:, 0]))

    def stop(self):
        Path("stopped").touch()


class Crashing(Sound):
    def go_wrong(self, job):
        os.kill(os.getpid(), signal.SIGSEGV)


class Hanging(Sound):
    def go_wrong(self, job):
        time.sleep(600)


class Indiscreet(Sound):
    def go_wrong(self, job):
        print("Connecting with", self.options, dict(os.environ))
        raise ConnectionError(f"refused: {self.options}")


class Greedy(Sound):
    def go_wrong(self, job):
        """Take all the room that the output folder's disk has."""
        with Path(self.options["file"]).open("wb", buffering=0) as file:
            while True:
                file.write(bytes(4096))


class Outdated(UserEngine):
    def __init__(self):
        super().__init__(Sound())

    def report(self, job, model):
        facts = {"rank": 0, "host": "far", "pid": 1, "rows": 1, "phases": {}, "trees": {}}
        versions = {job.library: "0.1"}
        return FitReport(ranks=[RankReport(**facts, cpu=None, peak_memory=None, versions=versions)])


class WithOtherMethods(Sound):
    """Its own methods have the names of hooks that only built-in engines have."""

    def fail(self):
        raise AssertionError("The harness called an undocumented method.")

    provision = install = account = report = keep = save_extras = fail
