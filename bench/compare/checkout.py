"""A temporary clone at one commit, and the map from the working tree's files to its own."""

import filecmp
import os
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from boostbench.datasets.storage.files import files_at
from boostbench.errors import InputError


@dataclass(frozen=True)
class Checkout:
    repository: Path
    tree: Path

    def counterpart(self, path: Path) -> Path:
        """The same place in the clone. A path outside the repository stays as it is."""
        if not path.is_relative_to(self.repository):
            return path
        return self.tree / path.relative_to(self.repository)

    def committed(self, location: Path) -> Path | None:
        """The commit's version of a file, folder or glob, if it has one."""
        for path in (location.parent.resolve() / location.name, location.resolve()):
            own = self.counterpart(path)
            if own != path and _files(own):
                return own
            if own != path and own.is_symlink():
                # The commit has the link, but not what it points to.
                return path.parent / own.readlink()
        return None

    def locate(self, location: str) -> str:
        """Where the commit reads a location: its own files, and those that git does not track."""
        if not Path(location).is_absolute():
            return self._changed_file(location) or location
        if not (own := self.committed(Path(location))):
            return location
        for file in _files(Path(location)):
            link = self.counterpart(file.parent.resolve() / file.name)
            if not self.tracks(file) and not link.exists() and not link.is_symlink():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(file)
        return str(own)

    def tracks(self, file: Path) -> bool:
        """Whether git tracks a file of the working tree."""
        return file.parent.resolve() / file.name in self._tracked

    def _changed_file(self, text: str) -> str | None:
        """An option of a user's engine may name a file, relative to the current folder.

        It may also be any other text, so it is replaced only where that makes a difference.
        """
        file = Path(os.path.normpath(Path.cwd() / text))
        if file not in self._tracked or not file.is_file():
            return None
        own = self.counterpart(file)
        return str(own) if own.is_file() and not filecmp.cmp(own, file, shallow=False) else None

    @cached_property
    def _tracked(self) -> set[Path]:
        names = subprocess.check_output(
            ["git", "-C", self.repository, "ls-files", "-z"], text=True, errors="surrogateescape"
        )
        return {self.repository / name for name in names.split("\0")}


def _files(location: Path) -> list[Path]:
    try:
        return [Path(file.path) for file in files_at(str(location))]
    except InputError:
        return []
