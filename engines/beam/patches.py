"""Every patch to a private part of Beam or gRPC.

They hold for apache-beam>=2.75,<2.80, which is the bound in pyproject.toml, and the gRPC that it
requires. tests/engines/test_patches.py checks that each takes effect.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from apache_beam.runners.portability.fn_api_runner import worker_handlers
from apache_beam.runners.worker.statesampler import StateSampler

LOOPBACK = "127.0.0.1"
PROFILER_MS = 10


def listen_on_loopback() -> None:
    """Keep this process's gRPC servers off the network.

    FnApiRunner's servers take no password, run what they are sent, and listen on every interface,
    with no setting against it.
    """
    server = type(grpc.server(ThreadPoolExecutor(1)))
    listen = server.add_insecure_port
    server.add_insecure_port = lambda self, at: listen(self, at.replace("[::]", LOOPBACK))
    handler: Any = worker_handlers.ExternalWorkerHandler
    handler.host_from_worker = lambda self: LOOPBACK


def shorten_profiler_period() -> None:
    """A bundle ends only when Beam's profiler next wakes, by default up to 200 ms later."""
    vars(StateSampler)["__init__"].__defaults__ = (PROFILER_MS,)


def start_shared_job_server(runner: Any, options: Any) -> None:
    """Start the runner's job server now, and have all of its pipelines use that one."""
    (server := runner.default_job_server(options)).start()
    runner.default_job_server = lambda options: server
