"""A connection to the MLflow store that MLflow's own variables name."""

import logging
import os
import re
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import mlflow
import sqlalchemy
from filelock import FileLock
from mlflow import MlflowClient, MlflowException
from mlflow.entities import Experiment, Run

from boostbench.base.redact import redacted, without_secrets
from boostbench.errors import InputError, NotFound
from boostbench.tracking import TrackingError

EXPERIMENT = "boostbench"
DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
PORTS = {"postgresql": 5432, "mysql": 3306}
# Seconds for a first answer, from a server that may be starting.
CONNECT_TIMEOUT = 8
# MLflow's own defaults keep trying a dead server for minutes.
FIRST_CONTACT = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": str(CONNECT_TIMEOUT),
}
SETTINGS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


@dataclass(frozen=True)
class Store:
    client: MlflowClient
    experiment: Experiment | None
    """None while nothing has been logged to it."""

    def search(self, tags: dict[str, str], page: int = 1000) -> Iterator[Run]:
        """Yield the runs with these tags, newest first.

        MLflow's filters cannot escape a quote, so the values must not be the user's text.
        """
        query = " and ".join(f"tags.`{key}` = '{value}'" for key, value in tags.items())
        token = None
        while self.experiment:
            runs = self.client.search_runs(
                [self.experiment.experiment_id], query, max_results=page, page_token=token
            )
            yield from runs
            if not (token := runs.token):
                return


def address() -> str:
    """Return the tracking URI without its credentials."""
    return redacted(mlflow.get_tracking_uri())


@contextmanager
def connect(create: bool = False) -> Iterator[Store]:
    """Open the store. Whatever goes wrong inside the block is raised as a `TrackingError`."""
    uri, unrelated = mlflow.get_tracking_uri(), sys.exception()
    try:
        with _quiet():
            with _defaults(FIRST_CONTACT):
                if re.split(r"[+:]", uri)[0] in DATABASES:
                    _reach_database(uri, create)
                client = MlflowClient(uri)
                store = Store(client, _experiment(client, create))
            with _defaults(SETTINGS):
                yield store
    except InputError:
        raise
    except Exception as error:
        root: BaseException = error
        while (deeper := root.__cause__ or root.__context__) and deeper is not unrelated:
            root = deeper
        text = without_secrets(str(root).strip() or type(root).__name__, uri)
        cause = text.splitlines()[0][:300].rstrip(".")
        # Not chained: the cause may quote the URI.
        raise TrackingError(f"Cannot use MLflow at {address()}: {cause}.") from None


def _reach_database(uri: str, create: bool) -> None:
    url = sqlalchemy.make_url(uri)
    if url.get_backend_name() == "sqlite" and url.database and not Path(url.database).exists():
        if not create:
            raise NotFound(
                f"There is no MLflow store at {address()}. "
                "Log a run first, or set MLFLOW_TRACKING_URI."
            )
        _create_sqlite(Path(url.database))
    # Asked directly, since MLflow retries a database that is down for 100 seconds.
    if url.host and (usual := PORTS.get(url.get_backend_name())):
        socket.create_connection((url.host, url.port or usual), CONNECT_TIMEOUT).close()
    sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect().close()


def _create_sqlite(file: Path) -> None:
    """Build the store under another name first: MLflow cannot repair a half-created one."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{file}.lock"):
        if file.exists():
            return
        with tempfile.TemporaryDirectory(prefix=f"{file.name}.", dir=file.parent) as folder:
            draft = Path(folder, "draft.db")
            MlflowClient(sqlalchemy.URL.create("sqlite", database=str(draft)).render_as_string())
            draft.replace(file)


def _experiment(client: MlflowClient, create: bool) -> Experiment | None:
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME")
    if not name and (number := os.environ.get("MLFLOW_EXPERIMENT_ID")):
        return client.get_experiment(number)
    name = name or EXPERIMENT
    if (found := client.get_experiment_by_name(name)) or not create:
        return found
    try:
        # The tag makes MLflow's UI open on the runs, and not on its pages for tracing.
        client.create_experiment(name, tags={"mlflow.experimentKind": "custom_model_development"})
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":  # another first run was quicker
            raise
    return client.get_experiment_by_name(name)


@contextmanager
def _defaults(settings: dict[str, str]) -> Iterator[None]:
    """Set the variables that the user has not."""
    unset = {name: value for name, value in settings.items() if name not in os.environ}
    os.environ.update(unset)
    try:
        yield
    finally:
        for name in unset:
            del os.environ[name]


@contextmanager
def _quiet() -> Iterator[None]:
    """Let through MLflow's warnings, but not its progress or the tracebacks of what it raises."""

    def is_warning(record: logging.LogRecord) -> bool:
        return record.levelno == logging.WARNING

    handlers = logging.getLogger("mlflow").handlers
    for handler in handlers:
        handler.addFilter(is_warning)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(is_warning)
