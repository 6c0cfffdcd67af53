"""Beam's FnApiRunner on this machine, with worker processes that outlive a pipeline.

Beam's own `multi_processing` mode starts and imports anew for each pipeline.
"""

import itertools
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from apache_beam.portability.api import beam_fn_api_pb2, beam_fn_api_pb2_grpc
from apache_beam.runners.portability.fn_api_runner import FnApiRunner, worker_handlers
from apache_beam.runners.worker.sdk_worker import SdkHarness
from apache_beam.runners.worker.statesampler import StateSampler
from apache_beam.transforms.environments import ExternalEnvironment

from boostbench.engines.driver.pool import Pool

LOOPBACK = "127.0.0.1"
PROFILER_MS = 10


class WarmWorkers(beam_fn_api_pb2_grpc.BeamFnExternalWorkerPoolServicer):
    def __init__(self, size: int, modules: list[str]) -> None:
        hold_to_loopback()
        self.pool = Pool(size, [__name__, *modules])
        self._turns = itertools.count()
        self._server = grpc.server(ThreadPoolExecutor(1), options=[("grpc.so_reuseport", 0)])
        beam_fn_api_pb2_grpc.add_BeamFnExternalWorkerPoolServicer_to_server(self, self._server)
        self._url = f"{LOOPBACK}:{self._server.add_insecure_port(f'{LOOPBACK}:0')}"
        self._server.start()

    def runner(self) -> FnApiRunner:
        # As a pipeline option, FnApiRunner would ignore the environment and work in the driver.
        return FnApiRunner(default_environment=ExternalEnvironment(self._url))

    def StartWorker(self, request: Any, context: Any) -> Any:
        # A pipeline asks for as many workers as there are, so taking turns gives it each once.
        turn = next(self._turns)
        worker = turn % len(self.pool)
        if turn >= len(self.pool):
            self.pool.finish(worker)
        self.pool.begin(worker, _serve, request.control_endpoint.url, request.worker_id)
        return beam_fn_api_pb2.StartWorkerResponse()

    def close(self) -> None:
        self._server.stop(None)
        self.pool.close()


def _serve(control: str, worker: str) -> None:
    # A bundle ends only when Beam's profiler next wakes, by default up to 200 ms later.
    vars(StateSampler)["__init__"].__defaults__ = (PROFILER_MS,)
    SdkHarness(control, worker_id=worker).run()


def hold_to_loopback() -> None:
    """Keep this process's gRPC servers off the network.

    FnApiRunner's take no password, run what they are sent, and listen on every interface, with
    no setting against it.
    """
    server = type(grpc.server(ThreadPoolExecutor(1)))
    listen = server.add_insecure_port
    server.add_insecure_port = lambda self, at: listen(self, at.replace("[::]", LOOPBACK))
    handler: Any = worker_handlers.ExternalWorkerHandler
    handler.host_from_worker = lambda self: LOOPBACK
