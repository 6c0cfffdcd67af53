"""The place where ranks meet and leave what they made: a folder, or a prefix in an object store.

One fit uses these names:

    meet/RANK           a rank's address, and its share of the common sample
    errors/RANK         why a rank failed
    reports/TASK-RANK   that a rank finished, and what it measured
    counts/NUMBER       the rows and trees of one of a stock recipe's models
    models/             `model.ubj` or `model.txt`, or one zip for each worker's many models
    predictions/        Parquet: `row`, `prediction` and the model's number, `unit`
    pipeline/           a fitted Spark ML pipeline
"""

import contextlib
import copy
import uuid
from collections.abc import Iterator
from pathlib import Path

from pyarrow import fs


def join(uri: str, name: str) -> str:
    """Append to the path of a URI, which may end in options such as `?endpoint_override=`."""
    path, mark, options = uri.partition("?") if "://" in uri else (uri, "", "")
    return f"{path.rstrip('/')}/{name}{mark}{options}"


class Staging:
    def __init__(self, uri: str) -> None:
        self.uri = uri
        if "://" in uri:
            self.files, self.root = fs.FileSystem.from_uri(uri)
        else:
            self.files, self.root = fs.LocalFileSystem(), str(Path(uri).absolute())
        self.local = isinstance(self.files, fs.LocalFileSystem)

    @contextlib.contextmanager
    def writing(self, name: str) -> Iterator[str]:
        """Yield a path to write, which then appears whole or not at all, however often it is."""
        path = f"{self.root}/{name}"
        # Object stores do that by themselves, and have no folders.
        if self.files.type_name in ("s3", "gcs", "abfs"):
            yield path
            return
        # Drafts lie apart, since listing a folder fails if a file leaves it meanwhile.
        for folder in (path.rpartition("/")[0], f"{self.root}/.drafts"):
            self.files.create_dir(folder)
        yield (draft := f"{self.root}/.drafts/{uuid.uuid4().hex}")
        self.files.move(draft, path)

    def put(self, name: str, content: bytes | memoryview) -> None:
        with self.writing(name) as path, self.files.open_output_stream(path, None) as stream:
            stream.write(content)

    def get(self, name: str) -> bytes:
        with self.files.open_input_stream(f"{self.root}/{name}", compression=None) as stream:
            return stream.read()

    def names(self, folder: str) -> list[str]:
        """The finished files in a folder, ready for `get`."""
        try:
            found = self.files.get_file_info(fs.FileSelector(f"{self.root}/{folder}"))
        except FileNotFoundError:
            # `allow_not_found` still raises if another rank makes the folder just then.
            return []
        return sorted(
            f"{folder}/{file.base_name}"
            for file in found
            if file.is_file and not file.base_name.startswith((".", "_"))
        )

    def clear(self) -> None:
        """Tidy up if that can be done. No result depends on it."""
        # Made from a URI, S3's client tries a dead server for half a minute, and a copy thrice.
        files = copy.copy(self.files) if self.files.type_name == "s3" else self.files
        with contextlib.suppress(OSError):
            files.delete_dir(self.root)
