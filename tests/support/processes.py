"""Waiting for, and looking into, a run that is going on."""

import json
import os
import struct
import subprocess
import sys
import time
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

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


class Socket(NamedTuple):
    local: tuple
    remote: tuple
    listening: bool
    network: str


def namespaces_allowed():
    """Asked of util-linux, so that a fault in boostbench's own check cannot skip a test."""
    command = "unshare --net --uts" if os.geteuid() == 0 else "unshare --map-root-user --net --uts"
    return not subprocess.run(
        f"{command} hostname test", shell=True, capture_output=True
    ).returncode


def network_of(pid):
    return str(Path(f"/proc/{pid}/ns/net").readlink())


def sockets(process):
    """A process's TCP sockets. psutil would look only in the caller's network namespace."""
    folder, held, found = Path(f"/proc/{process.pid}"), set(), []
    # The process may end, or close a file, at any moment.
    with suppress(OSError):
        for file in (folder / "fd").iterdir():
            with suppress(OSError):
                held.add(os.fspath(file.readlink()))
        network = network_of(process.pid)
        for table in ("tcp", "tcp6"):
            for line in (folder / "net" / table).read_text().splitlines()[1:]:
                _, local, remote, state, *_, inode = line.split()[:10]
                if f"socket:[{inode}]" in held:
                    found.append(Socket(_address(local), _address(remote), state == "0A", network))
    return found


def _address(text):
    host, port = text.split(":")
    words = [int(host[at : at + 8], 16) for at in range(0, len(host), 8)]
    address = ip_address(struct.pack(f"={len(words)}I", *words))
    return getattr(address, "ipv4_mapped", None) or address, int(port, 16)


def holders(secret, *places):
    """The files that have the secret in them."""
    files = [file for place in map(Path, places) for file in [place, *place.rglob("*")]]
    assert len(files) > len(places)
    return [file for file in files if file.is_file() and secret.encode() in file.read_bytes()]
