"""Where Ray Train keeps checkpoints: in the workspace, in a shared folder or on S3."""

import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pyarrow as pa
from pyarrow import fs

from edgewise.errors import UserError


@dataclass(frozen=True)
class Storage:
    uri: str

    @classmethod
    def of_run(cls, root: str | None, folder: Path) -> Self:
        return cls(root).inside(folder.name) if root else cls(str(folder))

    def inside(self, name: str) -> Self:
        base, mark, options = self.uri.partition("?") if "://" in self.uri else (self.uri, "", "")
        return type(self)(f"{base.rstrip('/')}/{name}{mark}{options}")

    def _open(self) -> tuple[fs.FileSystem, str]:
        return fs.FileSystem.from_uri(self.uri) if "://" in self.uri else (fs.LocalFileSystem(), self.uri)

    def mark(self) -> Self:
        """Makes a new folder here, for others to look for."""
        marker = self.inside(f"preflight-{uuid.uuid4().hex}")
        try:
            system, path = marker._open()
            system.create_dir(path)
        except (OSError, pa.ArrowException) as error:
            raise UserError(
                f"Cannot write to {self.uri}: {error}. Check resources.storage and its credentials."
            ) from None
        return marker

    def problem(self) -> str | None:
        """Why this process cannot see it."""
        try:
            system, path = self._open()
            return "it is not there" if system.get_file_info(path).type == fs.FileType.NotFound else None
        except (OSError, pa.ArrowException) as error:
            return str(error)

    def remove(self) -> None:
        # What is left over costs space, and must not fail a finished run.
        with suppress(OSError, pa.ArrowException):
            system, path = self._open()
            system.delete_dir(path)
