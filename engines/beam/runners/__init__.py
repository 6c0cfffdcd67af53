"""Runs pipelines on the runner that the suite names, and on no other."""

import gc
from collections.abc import Callable, Iterable
from typing import Protocol

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from boostbench.engines.beam.runners.fn_api import WarmWorkers
from boostbench.engines.job import Job
from boostbench.engines.settings import Settings
from boostbench.errors import suggest


class Runner(Protocol):
    setup: dict[str, str]

    def run(self, build: Callable[[beam.Pipeline], object]) -> None: ...

    def lost(self) -> str | None:
        """Say so if a worker has died."""

    def close(self) -> None: ...


def provisioned(settings: Settings, job: Job) -> Settings:
    """Return the settings, with what remote workers need ready to be staged."""
    if not settings.remote:
        return settings
    from boostbench.engines.beam.dependencies import gathered

    return settings.model_copy(update={"options": gathered(settings, job.library)})


def start(settings: Settings, job: Job, modules: list[str]) -> Runner:
    # Other runners have options of their own, which only their service knows.
    if settings.options and settings.runner in (None, "FnApiRunner", "PrismRunner"):
        _check_names(settings.options)
    if not settings.portable:
        return _InProcess(settings, job, modules)
    from boostbench.engines.beam.runners.portable import Submitter

    return Submitter(settings, job)


def _check_names(options: Iterable[str]) -> None:
    """Beam drops an option that it does not know."""
    known = PipelineOptions([]).get_all_options()
    for name in options:
        # A list, such as `experiments`, also goes by its singular.
        if name not in known and f"{name}s" not in known:
            raise RuntimeError(f'Beam has no pipeline option "{name}". {suggest(name, known)}')


class _InProcess:
    def __init__(self, settings: Settings, job: Job, modules: list[str]) -> None:
        self._options = PipelineOptions(
            [], **{**settings.options, "direct_num_workers": job.workers}
        )
        self._workers = WarmWorkers(
            job.workers, [*modules, f"boostbench.engines.libraries.{job.library}.adapter"]
        )
        self.setup = {"runner": "FnApiRunner"}
        # Or every few pipelines, a collection would go through all of Beam's modules.
        gc.freeze()

    def run(self, build: Callable[[beam.Pipeline], object]) -> None:
        with beam.Pipeline(self._workers.runner(), self._options) as pipeline:
            build(pipeline)

    def lost(self) -> str | None:
        return self._workers.pool.lost()

    def close(self) -> None:
        self._workers.close()
