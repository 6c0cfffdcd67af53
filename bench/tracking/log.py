"""Log a run to MLflow: a parent run for the suite, and a child for each cell."""

import getpass
import tempfile
import uuid
from datetime import datetime
from pathlib import Path

from mlflow.entities import Metric, Param, Run, RunTag

from boostbench.reports.results import FILE, Cell, Results
from boostbench.tracking import TrackingError, fields, history_tags, model
from boostbench.tracking.inputs import dataset_inputs
from boostbench.tracking.store import Store, connect

ARTIFACTS = [FILE, "report.html", "report.md", "results.csv", "answer.json"]
FIGURES = "report-figures"
STATUSES = {"ok": "FINISHED", "timeout": "KILLED", "unsupported": "KILLED"}


def log(results: Results) -> None:
    """Log the results, and save the ids of their MLflow runs in them.

    A second call adds only what is missing. Runs are found by their tags, not by the saved ids,
    which a process that was killed may never have written.
    """
    if not results.id:
        results.id = uuid.uuid4().hex
        results.save()
    try:
        with connect(create=True) as store:
            _log(store, results)
    except TrackingError as error:
        raise TrackingError(
            f"{error}\nThe results are safe. To log them later: boostbench log {results.folder}"
        ) from None


def _log(store: Store, results: Results) -> None:
    assert results.folder is not None
    earlier = list(store.search({fields.RECORD: fields.identity(results)}))
    parent = next((run for run in earlier if fields.PARENT not in run.data.tags), None)
    parent = parent or _create(store, results, results.name, {fields.KIND: "suite"})
    run_id = results.mlflow_run_id = parent.info.run_id
    children = {
        run.data.tags.get(fields.CONTENT): run
        for run in earlier
        if run.data.tags.get(fields.PARENT) == run_id
    }
    done = [cell for cell in results.cells if cell.status != "pending"]
    for cell in done:
        cell.mlflow_run_id = _log_cell(store, results, cell, children.get(_content(cell)))
    # MLflow cannot delete a logged value, so a cell that was measured again got a new run.
    current = {run_id, *(cell.mlflow_run_id for cell in done)}
    for stale in {run.info.run_id for run in earlier} - current:
        store.client.delete_run(stale)
    results.save()

    _write(store, parent, fields.suite_params(results), [], history_tags.as_tags(results))
    store.client.log_inputs(run_id, dataset_inputs(results, results.workloads))
    for file in filter(Path.exists, map(results.folder.joinpath, ARTIFACTS)):
        store.client.log_artifact(run_id, str(file))
    if (results.folder / FIGURES).is_dir():
        store.client.log_artifacts(run_id, str(results.folder / FIGURES), FIGURES)
    status = "FINISHED" if len(done) == len(results.cells) else "KILLED"
    store.client.set_terminated(run_id, status, _milliseconds(results.finished))


def _log_cell(store: Store, results: Results, cell: Cell, run: Run | None) -> str:
    if run is None:
        tags = {fields.KIND: "cell", fields.PARENT: str(results.mlflow_run_id)}
        tags |= {fields.CONTENT: _content(cell)} | fields.cell_tags(cell)
        run = _create(store, results, cell.name, tags)
    if run.info.status == "RUNNING":  # new, or left half logged
        _write(store, run, fields.cell_params(results, cell), fields.cell_metrics(cell), {})
        data = [w for w in results.workloads if (w.name, w.size) == cell.workload_key]
        store.client.log_inputs(run.info.run_id, dataset_inputs(results, data))
        with tempfile.TemporaryDirectory() as folder:
            record = cell.model_dump_json(indent=1, exclude={"mlflow_run_id"})
            Path(folder, fields.CELL_FILE).write_text(record, encoding="utf-8")
            model.save(results, cell, run.info.run_id, Path(folder))
            store.client.log_artifacts(run.info.run_id, folder)
        status = STATUSES.get(cell.status, "FAILED")
        store.client.set_terminated(run.info.run_id, status, _milliseconds(results.finished))
    return str(run.info.run_id)


def _create(store: Store, results: Results, name: str, tags: dict[str, str]) -> Run:
    assert store.experiment is not None
    return store.client.create_run(
        store.experiment.experiment_id,
        _milliseconds(results.started),
        fields.run_tags(results) | tags | {"mlflow.user": getpass.getuser()},
        name[: fields.KEY_LIMIT] or None,
    )


def _write(
    store: Store,
    run: Run,
    params: dict[str, str],
    metrics: list[tuple[str, int, float]],
    tags: dict[str, str],
) -> None:
    # MLflow drops a value that it has already, if its time is the same too.
    when = run.info.start_time
    store.client.log_batch(
        run.info.run_id,
        [Metric(key, value, when, step) for key, step, value in metrics],
        [Param(key, value) for key, value in params.items() if key not in run.data.params],
        [RunTag(key, value) for key, value in tags.items()],
        synchronous=True,
    )


def _content(cell: Cell) -> str:
    # Without the defaults, so that a field which a later release adds changes nothing.
    return fields.digest(cell.model_dump_json(exclude={"mlflow_run_id"}, exclude_defaults=True))


def _milliseconds(moment: datetime | None) -> int | None:
    return None if moment is None else int(moment.timestamp() * 1000)
