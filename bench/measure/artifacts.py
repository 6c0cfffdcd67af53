"""Puts a cell's files into the output folder."""

import hashlib
import json
import re
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from boostbench.engines.job import Job
from boostbench.engines.libraries import LIBRARIES
from boostbench.engines.worker import outputs
from boostbench.engines.worker.staging import Staging

FOLDERS = ("models", "predictions", "logs")
STAGING = ".staging"
# Inside a name, these could be taken for the size or the library that follows it.
_AMBIGUOUS = re.compile(rf"-(\d+|{'|'.join(LIBRARIES)})\b")


def stem(*parts: object) -> str:
    """A safe file name made of the parts. It is unique, even where letter case is ignored."""
    words = [str(part) for part in parts if part is not None]
    name = "-".join(words)
    safe = re.sub(r"[^a-z0-9_-]+", "_", name.lower())[:100]
    if safe == name and not any(map(_AMBIGUOUS.search, words)):
        return name
    return f"{safe}-{hashlib.sha256(json.dumps(words).encode()).hexdigest()[:8]}"


def new_file(folder: Path, name: str) -> Path:
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    return folder / name


def save_predictions(table: pa.Table, folder: Path, stem: str) -> str:
    name = f"predictions/{stem}.parquet"
    pq.write_table(table, new_file(folder, name))
    return name


def save_models(job: Job, folder: Path, stem: str) -> str | None:
    if not Staging(job.staging).names("models"):
        return None
    suffix = LIBRARIES[job.library].suffix
    if not job.many:
        name = f"models/{stem}{suffix}"
        new_file(folder, name).write_bytes(next(outputs.get_models(job))[1])
        return name
    index = [
        {
            "file": f"{unit.number}{suffix}",
            "name": unit.name,
            "group": None if unit.group is None else job.data.groups[unit.group].name,
            "point": unit.recipe.name,
        }
        for unit in job.units()
    ]
    path = new_file(folder, name := f"models/{stem}.zip")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("index.json", json.dumps(index, indent=1))
        for number, model in outputs.get_models(job):
            archive.writestr(f"{number}{suffix}", model)
    return name


def save_pipeline(job: Job, folder: Path, stem: str) -> str | None:
    staging = Staging(job.staging)
    name = f"models/{stem}-pipeline"
    files = staging.names("pipeline", recursive=True)
    for file in files:
        new_file(folder / name, file.removeprefix("pipeline/")).write_bytes(staging.get(file))
    return name if files else None
