"""Engines with a known way of spending their time. They import no library."""

import ctypes
import hashlib
import socket
import struct
import subprocess
import sys
import threading
import time

import numpy as np


def compute(seconds):
    """Use this much CPU time, with the GIL mostly released."""
    end, block = time.thread_time() + seconds, bytes(2**18)
    while time.thread_time() < end:
        hashlib.sha256(block)


class Computing:
    def __init__(self, seconds=0.15):
        self.seconds = seconds

    def fit(self, job):
        compute(self.seconds)

    def predict(self, job, model):
        return 1 / (1 + np.exp(-job.read("test").features[:, 0]))


class WithChild(Computing):
    def start(self, job):
        # In a process group of its own, as PySpark's daemon is.
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], process_group=0)


class Sleeping(Computing):
    def fit(self, job):
        for _ in range(3):
            compute(self.seconds / 3)
            time.sleep(self.seconds / 3)


class UntilDeadline(Computing):
    def fit(self, job):
        end = time.monotonic() + self.seconds
        while time.monotonic() < end:
            compute(0.001)


class Interruptible(Computing):
    """Waits for its worker as LightGBM's ranks do: in C, on a socket with a timeout."""

    def fit(self, job):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 60, 0))
            threading.Thread(target=lambda: (compute(self.seconds), theirs.send(b"x"))).start()
            if ctypes.CDLL(None).recv(ours.fileno(), ctypes.create_string_buffer(1), 1, 0) < 0:
                raise ConnectionError("recv was interrupted")
