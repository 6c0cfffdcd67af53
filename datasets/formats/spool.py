"""Holds parsed rows on disk, for formats that show their columns only when all rows are read."""

import os
import pickle
import weakref
from tempfile import TemporaryFile
from typing import IO, Generic, TypeVar, cast

from boostbench.base import cache

T = TypeVar("T")


def temporary_file(owner: object) -> IO[bytes]:
    """Return a file that lasts as long as `owner`. It is in the cache, as /tmp may be memory."""
    file = TemporaryFile(dir=cache.root())  # noqa: SIM115
    weakref.finalize(owner, file.close)
    return file


class Spool(Generic[T]):
    def __init__(self) -> None:
        self._file = temporary_file(self)

    def put(self, value: T) -> range:
        """Store a value, and return the key to get it with."""
        start = self._file.tell()
        pickle.dump(value, self._file, pickle.HIGHEST_PROTOCOL)
        self._file.flush()
        return range(start, self._file.tell())

    def get(self, key: range) -> T:
        return cast(T, pickle.loads(os.pread(self._file.fileno(), len(key), key.start)))
