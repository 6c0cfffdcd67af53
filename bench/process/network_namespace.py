"""Runs a command in a Linux network namespace of its own, which has only a loopback interface.

This file is run as a script in front of the command. A new user namespace needs a process with one
thread, and the command may come from an environment with another version of boostbench.
"""

import ctypes
import fcntl
import os
import socket
import struct
import sys

CLONE_NEWUTS, CLONE_NEWUSER, CLONE_NEWNET = 0x04000000, 0x10000000, 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 0x1

# Put before a command. Without one, the exit code says whether the system allows the namespace.
LAUNCHER = (sys.executable, "-I", "-S", __file__)


def enter() -> None:
    user, group = os.geteuid(), os.getegid()
    # Root needs no user namespace, and inside one would lose its access to other users' files.
    flags = CLONE_NEWNET | CLONE_NEWUTS | (CLONE_NEWUSER if user else 0)
    if ctypes.CDLL(None, use_errno=True).unshare(flags):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    if user:
        _write("setgroups", "deny")
        _write("uid_map", f"{user} {user} 1")
        _write("gid_map", f"{group} {group} 1")
    # Java looks up the host name. From here, DNS and the machine's own address are unreachable.
    socket.sethostname("localhost")
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def _write(name: str, text: str) -> None:
    # Importing pathlib would add to every engine's start-up time.
    with open(f"/proc/self/{name}", "w") as file:  # noqa: PTH123
        file.write(text)


if __name__ == "__main__":
    enter()
    if command := sys.argv[1:]:
        os.execvp(command[0], command)
