"""Waiting for, and looking into, a run that is going on."""

import json
import sys
import time
from pathlib import Path

import tomli_w

BOOSTBENCH = Path(sys.executable).with_name("boostbench")


def until(condition, seconds=240):
    end = time.monotonic() + seconds
    while not (met := condition()):
        assert time.monotonic() < end, f"not within {seconds} s"
        time.sleep(0.05)
    return met


def cells(out):
    """As `results.json` has them now. It is either absent or whole."""
    file = Path(out, "results.json")
    return json.loads(file.read_text())["cells"] if file.exists() else []


def small(rounds=3, rows=2_000):
    shape = {"rows": rows, "features": 4}
    table = {"data": "synthetic", "target": "label", "synthetic": shape}
    return {"small": table | {"params": {"rounds": rounds}}}


def write_suite(file, engine, **keys):
    table = {"engines": list(engine), "engine": engine, "repeats": 1, "workloads": small()}
    Path(file).write_text(tomli_w.dumps(table | keys))
    return str(file)


def holders(secret, *places):
    """The files that have the secret in them."""
    files = [file for place in map(Path, places) for file in [place, *place.rglob("*")]]
    assert len(files) > len(places)
    return [file for file in files if file.is_file() and secret.encode() in file.read_bytes()]
