"""Runs pipelines on the runner that the suite names, and on no other."""

from collections.abc import Callable

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from boostbench.engines.beam.workers import WarmWorkers
from boostbench.engines.job import Job
from boostbench.engines.settings import Settings
from boostbench.errors import Unavailable


class Runner:
    def __init__(self, settings: Settings, job: Job, modules: list[str]) -> None:
        if settings.remote:
            raise Unavailable(f"The runner {settings.runner} cannot be used yet.")
        self._options = {**settings.options, "direct_num_workers": job.workers}
        self._workers = WarmWorkers(
            job.workers, [*modules, f"boostbench.engines.libraries.{job.library}"]
        )
        self.setup = {"runner": "FnApiRunner"}

    def run(self, build: Callable[[beam.Pipeline], object]) -> None:
        options = PipelineOptions([], **self._options)
        with beam.Pipeline(self._workers.runner(), options) as pipeline:
            build(pipeline)

    def lost(self) -> str | None:
        return self._workers.pool.lost()

    def close(self) -> None:
        self._workers.close()
