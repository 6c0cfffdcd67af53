"""Takes samples from one engine process. The clocks and the memory readings are the harness's."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from boostbench.base.redact import Redactor
from boostbench.engines.job import FitReport, Job
from boostbench.engines.settings import Settings
from boostbench.engines.worker import outputs, usage
from boostbench.engines.worker.staging import Staging, join
from boostbench.measure import provenance
from boostbench.process import isolation
from boostbench.process.client import Answer, CellError, EngineProcess, Environment, append
from boostbench.process.in_process import InProcessClient
from boostbench.reports.results import Sample
from boostbench.scoring.metrics import Array
from boostbench.scoring.scorer import Scorer

# As fast as OpenMP's 300,000 on a quiet machine, and several times faster beside a busy program.
SPINS = 300


@dataclass(frozen=True)
class TimedSample:
    """One fit and predict, with its files still in staging."""

    job: Job
    sample: Sample
    account: FitReport
    prediction: Array
    peak_memory: int | None


class SampleTimer:
    def __init__(
        self,
        settings: Settings,
        environment: Environment,
        timeout: float,
        log: Path,
        mask: Redactor,
    ) -> None:
        self._settings, self._environment, self._timeout = settings, environment, timeout
        self._log, self._mask = log, mask
        self._process: EngineProcess | InProcessClient | None = None
        self._private_network = isolation.possible(settings)
        self.versions: dict[str, str] = {}
        """Those of the engine's environment, once it has started."""

    @property
    def alive(self) -> bool:
        return self._process is not None

    def start(self, job: Job) -> float:
        """Start an engine process for jobs like this one, and return its start-up time."""
        self._log.parent.mkdir(parents=True, exist_ok=True)
        self._log.touch()
        if self._private_network and (seconds := self._start_in_private_network(job)) is not None:
            return seconds
        self._private_network = False
        return self._launch(job, private_network=False) + self._ask("start").seconds

    def _start_in_private_network(self, job: Job) -> float | None:
        """Return the start-up time, or None if the engine cannot start without the network."""
        for downloaded in (False, True):
            try:
                return self._launch(job, private_network=True) + self._ask("start").seconds
            except CellError as error:
                if error.status != "unavailable":
                    raise
            self.close()
            if not downloaded:
                self._download(job)
        return None

    def _download(self, job: Job) -> None:
        """Fill the caches with a JDK, jars or a job server, from a process that has the network."""
        append(self._log, "Something is not in the cache. Trying again with network access.\n")
        self._launch(job, private_network=False)
        # Beam downloads a job server only when it starts one.
        if self._settings.portable:
            self._ask("start")
        self.close()

    def _launch(self, job: Job, private_network: bool) -> float:
        """Build and provision the engine in a new process. Return the time, less provisioning."""
        variables = {**self._threading(job), **self._environment.variables}
        environment = replace(self._environment, variables=variables)
        if self._settings.borrows:
            self._process = InProcessClient(self._log, self._mask)
        else:
            self._process = EngineProcess(environment, self._log, self._mask, private_network)
        # Only the harness uses these keys, and an older host would refuse them.
        settings = self._settings.model_dump(
            mode="json",
            by_alias=True,
            exclude_defaults=True,
            exclude={"declared_remote", "worker_price"},
        )
        seconds = self._process.greet(self._timeout)
        seconds += self._ask("build", settings=settings, job=job.model_dump(mode="json")).seconds
        self.versions = self._ask("provision").result
        return seconds

    @contextmanager
    def take(self, job: Job, scorer: Scorer, watch: bool = False) -> Iterator[TimedSample]:
        """Fit and predict in a staging folder of their own. With `watch`, read memory meanwhile."""
        assert self._process is not None
        job = job.model_copy(update={"staging": join(job.staging, uuid.uuid4().hex)})
        self._ask("load", job=job.model_dump(mode="json"))
        here = not (self._settings.remote or self._settings.borrows)
        cpu = self._process.cpu_seconds()
        with self._process.watch_memory(watch and here) as memory:
            fit = self._ask("fit").seconds
            predict = self._ask("predict", spent=fit).seconds
        cpu = self._process.cpu_seconds() - cpu
        account = FitReport.model_validate(self._ask("account").result)
        if isolation.applies(self._settings):
            network = {"network": "private" if self._private_network else "shared"}
            account = account.model_copy(update={"setup": account.setup | network})
        sample = Sample(
            total=fit + predict,
            fit=fit,
            predict=predict,
            cpu=round(cpu, 2) if here else account.cpu,
            phases=account.phases,
        )
        peak = max(memory) if memory else usage.total([r.peak_memory for r in account.ranks])
        prediction = scorer.check(outputs.get_predictions(job))
        # Arrow would sit on several times the predictions' size while they are scored.
        pa.default_memory_pool().release_unused()
        yield TimedSample(job, sample, account, prediction, peak)
        Staging(job.staging).clear()

    def keep(self) -> None:
        """Have the engine stage what it holds of the last fit only in memory."""
        self._ask("keep")

    def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.close(patient=self._settings.remote or bool(self._settings.class_))

    def _ask(self, do: str, spent: float = 0, **arguments: Any) -> Answer:
        assert self._process is not None
        return self._process.ask(do, self._timeout - spent, **arguments)

    def _threading(self, job: Job) -> dict[str, str]:
        # XGBoost takes this as a ceiling, so it has to allow what one process may be given.
        variables = {
            "OMP_NUM_THREADS": str(self._settings.most_threads(job)),
            "GOMP_SPINCOUNT": os.environ.get("GOMP_SPINCOUNT", str(SPINS)),
        }
        # Threads that spin while they wait are ruinous once they outnumber the cores.
        if job.cores > provenance.cores():
            variables["OMP_WAIT_POLICY"] = "passive"
        return variables
