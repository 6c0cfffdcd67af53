"""Submits pipelines to a portable runner or to Dataflow, and cancels one that is left running."""

import json
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners import create_runner
from apache_beam.runners.portability.portable_runner import PortableRunner

from boostbench.base.config import as_list
from boostbench.engines.driver.connectivity import check_reachable
from boostbench.engines.job import Job
from boostbench.engines.settings import Settings
from boostbench.errors import Unavailable, Unsupported

# How many bundles Prism runs at once. It has no setting for that.
PRISM_BUNDLES = 8


class Submitter:
    def __init__(self, settings: Settings, job: Job) -> None:
        if settings.runner == "PrismRunner" and job.workers > PRISM_BUNDLES:
            raise Unsupported(f"Prism runs at most {PRISM_BUNDLES} workers at once.")
        self._given = options(settings, job)
        self._options = _parsed(self._given)
        self._runner = self._connected(str(settings.runner))
        self._submitting = threading.Lock()
        self.running: Any = None
        """The result of the last pipeline, unless that has finished well."""
        self.setup = {"runner": str(settings.runner), "workers start": "with each pipeline"}
        # Beam starts workers on this machine as `python`.
        os.environ["PATH"] = os.pathsep.join(
            [str(Path(sys.executable).parent), *os.get_exec_path()]
        )

    def _connected(self, name: str) -> Any:
        try:
            runner: Any = create_runner(name)
        except ImportError as error:
            raise Unavailable(f"{error}.") from None
        if (endpoint := self._given.get("job_endpoint")) is not None:
            check_reachable("Beam's job service", endpoint, 8099, proxied=True)
        elif name == "PortableRunner":
            raise Unavailable("PortableRunner needs the option `job_endpoint`.")
        elif isinstance(runner, PortableRunner):
            # One job server for all pipelines. Starting it is start-up, and needs the main thread.
            try:
                (server := runner.default_job_server(self._options)).start()
            except Exception as error:
                raise Unavailable(
                    f"The job server of {name} did not start: {error}. Name its file with "
                    "`prism_location` or `flink_job_server_jar`, or its address with `job_endpoint`"
                    " among the options."
                ) from error
            vars(runner)["default_job_server"] = lambda options: server
        return runner

    def run(self, build: Callable[[beam.Pipeline], object]) -> None:
        try:
            pipeline = beam.Pipeline(self._runner, self._options)
        except ValueError as error:
            raise RuntimeError(str(error)) from error
        build(pipeline)
        with self._submitting:
            try:
                self.running = pipeline.run()
            except ImportError as error:
                raise Unavailable(f"{error}.") from error
        if self._given.get("dry_run"):
            raise Unsupported("This was a dry run: the job was built and validated, not submitted.")
        self.running.wait_until_finish()
        self.running = None

    def lost(self) -> None:
        """The runner watches its workers, and fails the pipeline."""

    def close(self) -> None:
        with self._submitting:
            if self.running is not None and not self._given.get("dry_run"):
                self.running.cancel()


def _parsed(given: dict[str, Any]) -> PipelineOptions:
    """As flags, so that Beam's other spellings and a runner's own options work too."""
    known = PipelineOptions([]).get_all_options()
    # Some switches are bare flags, and others want a value. Keywords suit both.
    switches = {k: v for k, v in given.items() if isinstance(v, bool) and k in known}
    flags = [
        f"--{key}"
        if each is True
        else f"--{key}={json.dumps(each) if isinstance(each, dict) else each}"
        for key, value in given.items()
        if key not in switches and value is not False
        for each in as_list(value)
    ]
    try:
        (parsed := PipelineOptions(flags, **switches)).get_all_options()
    except SystemExit:
        raise RuntimeError("Beam refuses a pipeline option. The log says which.") from None
    return parsed


def options(settings: Settings, job: Job) -> dict[str, Any]:
    """The suite's options, over those that get a runner to hold `job.workers` ranks at once."""
    ours: dict[str, Any] = {"runner": settings.runner}
    experiments = [] if settings.remote else ["use_loopback_process_worker"]
    if settings.runner == "DataflowRunner":
        # A fixed number of machines, each of which takes one bundle at a time.
        ours |= {"num_workers": job.workers, "autoscaling_algorithm": "NONE"}
        ours |= {"number_of_worker_harness_threads": 1}
        experiments.append("no_use_multiple_sdk_containers")
    elif settings.runner != "PrismRunner":
        # Slots of one task manager would otherwise share one Python process.
        ours |= {"parallelism": job.workers, "sdk_worker_parallelism": job.workers}
    elif "job_endpoint" in settings.options:
        # Prism would send us to `localhost` with the files.
        ours["artifact_endpoint"] = settings.options["job_endpoint"]
    experiments += as_list(settings.options.get("experiments", []))
    return ours | settings.options | {"experiments": experiments}
