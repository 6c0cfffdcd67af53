"""What `local`, `beam` and `spark` share: each only places our tasks on its workers."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future, wait

from boostbench.engines.job import FitReport, Job
from boostbench.engines.libraries.params import why_serial
from boostbench.engines.worker import steps, usage
from boostbench.engines.worker.staging import Staging
from boostbench.errors import Unsupported


def check_distributable(job: Job) -> None:
    """Refuse a model that several ranks cannot train faithfully."""
    if job.many or job.workers == 1:
        return
    if reason := why_serial(job.library, job.params):
        raise Unsupported(reason)
    if (rows := job.data.parts["train"].rows) < job.workers:
        raise Unsupported(f"{rows} training rows cannot be shared by {job.workers} workers.")


def supervise(job: Job, work: Callable[[], object], lost: Callable[[], str | None]) -> None:
    """Run `work`, and give up as soon as a worker is lost or fails: its peers may wait for ever."""
    outcome: Future[object] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    pause = 0.25 if Staging(job.staging).local else 2
    while True:
        done = wait([outcome], pause).done
        if done and outcome.exception() is None:
            return
        if cause := lost() or steps.first_error(job):
            raise RuntimeError(cause) from (outcome.exception() if done else None)
        if done:
            outcome.result()


class DistributedEngine(ABC):
    setup: dict[str, str]

    @abstractmethod
    def place(self, task: steps.WorkerStep, job: Job) -> None:
        """Have each of the job's workers perform the task, and return when all have."""

    def lost(self) -> str | None:
        """Say so if a worker has died."""
        return None

    def fit(self, job: Job) -> None:
        self._run(steps.fit_independent if job.many else steps.fit_distributed, job)

    def predict(self, job: Job, model: None) -> None:
        self._run(steps.predict_independent if job.many else steps.predict_distributed, job)

    def account(self, job: Job, model: None) -> FitReport:
        fits = steps.reports(job, steps.fit_independent if job.many else steps.fit_distributed)
        predicts = steps.reports(
            job, steps.predict_independent if job.many else steps.predict_distributed
        )
        return FitReport(
            rows=sum(report.rows for report in fits),
            trees={number: trees for report in fits for number, trees in report.trees.items()},
            ranks=fits,
            phases=max((report.phases for report in fits), key=lambda p: sum(p.values())),
            cpu=usage.total([report.cpu for report in fits + predicts]),
            setup=self.setup,
        )

    def _run(self, task: steps.WorkerStep, job: Job) -> None:
        supervise(job, lambda: self.place(task, job), self.lost)
