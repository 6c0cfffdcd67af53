"""Refuses the files of Delta, Hudi and Iceberg tables: only their logs say which are current."""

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


def refuse_lake_tables(system: fs.FileSystem, paths: Iterable[str], location: str) -> None:
    """Raise an error if any of these files is in such a table, at any depth."""
    if isinstance(system, fs.LocalFileSystem):
        paths = [form(path) for path in paths for form in (os.path.normpath, os.path.realpath)]
    folders = {folder for path in paths for folder in PurePosixPath(path).parents if folder.parts}
    for folder in sorted(folders):
        for log, kind in LOG_FOLDERS.items():
            if _is_log(system, folder / log):
                raise InputError(
                    f"{redacted(location)} has files of {kind} table, {quoted(folder.name)}, "
                    "which may hold deleted or outdated rows. Export the table as Parquet to "
                    "another folder, or read it with Spark and pass the DataFrame."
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
