"""Test hosts: each has its own name, network, processes and folder. None has a route out."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

NAMES = ["store", "driver", "one", "two"]
ADDRESSES = {name: f"10.77.0.{number}" for number, name in enumerate(NAMES, 1)}
_APART = ["--net", "--uts", "--mount", "--pid"]


class Host:
    def __init__(self, name, root, switch=None):
        """The first host has the bridge, and is the `switch` of the others."""
        self.name, self.address, self.folder = name, ADDRESSES[name], root / name
        (self.folder / "tmp").mkdir(parents=True)
        (root / "driver").mkdir(exist_ok=True)
        lines = ["127.0.0.1 localhost", *(f"{at} {name}" for name, at in ADDRESSES.items())]
        (self.folder / "hosts").write_text("\n".join([*lines, ""]))
        steps = [f"hostname {name}", f"mount --bind {self.folder}/hosts /etc/hosts"]
        if name != "driver":
            steps.append(f"mount -t tmpfs none {root}/driver")
        # When the pipe closes, however the tests end, the system kills all that runs on the host.
        script = " && ".join([*steps, "ip link set lo up", "echo up", "read"])
        self._life = subprocess.Popen(
            ["unshare", *_APART, "--fork", "--mount-proc", "bash", "-c", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        if not self._life.stdout.readline():
            raise PermissionError("namespaces cannot be made")
        [self._first] = psutil.Process(self._life.pid).children()
        self.variables = {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "HOME": str(self.folder),
            "TMPDIR": str(self.folder / "tmp"),
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_GCE_CHECK": "true",
        }
        self._plug_in(switch)

    def _plug_in(self, switch):
        if switch is None:
            self._ip("link add eth0 type bridge")
        else:
            self._ip(f"link add eth0 type veth peer name {self.name} netns {switch._first.pid}")
            switch._ip(f"link set {self.name} master eth0 up")
        self._switch = switch
        self._ip(f"address add {self.address}/24 dev eth0")
        self._ip("link set eth0 up")

    def _ip(self, words):
        subprocess.run(self.in_network("ip", *words.split()), check=True)

    def link(self, up):
        """Cut at the switch, so that packets vanish and nobody is told."""
        self._switch._ip(f"link set {self.name} {'master eth0' if up else 'nomaster'}")

    def start(self, *command, log, cwd=None, **variables):
        enter = ["nsenter", f"-t{self._first.pid}", *_APART, "env", "-C", cwd or self.folder]
        with Path(cwd or self.folder, log).open("a") as output:
            return subprocess.Popen(
                [*enter, *map(str, command)],
                env=self.variables | {key: str(value) for key, value in variables.items()},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )

    def run(self, *command, cwd=None, code=0, **variables):
        """Return what the command printed."""
        (log := Path(cwd or self.folder, "command.log")).write_text("")
        ended = self.start(*command, log=log.name, cwd=cwd, **variables).wait(900)
        assert ended == code, log.read_text()[-4000:]
        return log.read_text()

    def in_network(self, *command):
        """The command line that runs a command in this host's network."""
        return ["nsenter", f"-t{self._first.pid}", "-n", *command]

    def listens(self, port):
        return bool(subprocess.check_output(self.in_network("ss", "-Hltn", f"sport = {port}")))

    def processes(self):
        ours, found = Path(f"/proc/{self._first.pid}/ns/pid").readlink(), []
        for process in psutil.process_iter():
            with suppress(OSError, psutil.Error):
                here = Path(f"/proc/{process.pid}/ns/pid").readlink() == ours
                if here and process != self._first and process.status() != "zombie":
                    found.append(process)
        return found

    def end(self, spared=()):
        """Kill what runs on this host, all of which the tests have started."""
        for process in set(self.processes()) - set(spared):
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def close(self):
        self._life.communicate()
