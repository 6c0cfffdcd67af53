"""Finds Delta, Hudi and Iceberg tables. Only their logs say which of their files are current."""

import os
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from pyarrow import fs

from boostbench.base.redact import redacted
from boostbench.datasets.column_names import quoted
from boostbench.errors import InputError

LOG_FOLDERS = {"_delta_log": "a Delta", ".hoodie": "a Hudi", "metadata": "an Iceberg"}
ICEBERG_METADATA = re.compile(r"v?\d+([-.].*)?\.metadata\.json(\.gz)?")
DELTA_COMMIT = re.compile(r"\d{20}\.json")


def latest_delta_commit(system: fs.FileSystem, path: str) -> str | None:
    """Return the path of the newest commit, if this is the folder of a Delta table."""
    if not _is_log(system, log := PurePosixPath(path, "_delta_log")):
        return None
    files = system.get_file_info(fs.FileSelector(str(log)))
    return max((f.path for f in files if DELTA_COMMIT.fullmatch(f.base_name)), default=None)


def refuse_lake_tables(system: fs.FileSystem, paths: Iterable[str], location: str) -> None:
    """Raise an error if any of these files is in such a table, at any depth."""
    if isinstance(system, fs.LocalFileSystem):
        paths = [form(path) for path in paths for form in (os.path.normpath, os.path.realpath)]
    folders = {folder for path in paths for folder in PurePosixPath(path).parents if folder.parts}
    for folder in sorted(folders):
        for log, kind in LOG_FOLDERS.items():
            if _is_log(system, folder / log):
                advice = (
                    "Name the table's own folder, to read its current version"
                    if latest_delta_commit(system, str(folder))
                    else "Export the table as Parquet to another folder, or read it with Spark "
                    "and pass the DataFrame"
                )
                raise InputError(
                    f"{redacted(location)} has files of {kind} table, {quoted(folder.name)}, "
                    f"which may hold deleted or outdated rows. {advice}."
                )


def _is_log(system: fs.FileSystem, folder: PurePosixPath) -> bool:
    try:
        if system.get_file_info(str(folder)).type != fs.FileType.Directory:
            return False
        if folder.name != "metadata":
            return True
        files = system.get_file_info(fs.FileSelector(str(folder)))
    except OSError:
        # Permission to read a file often does not extend to the folders above it.
        return False
    return any(ICEBERG_METADATA.fullmatch(file.base_name) for file in files)
