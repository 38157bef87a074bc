"""Where an input comes from: a path, bytes in memory, or an object that is already loaded."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True, slots=True, eq=False)
class Source:
    """One input. `path` or `data` is set for a file; otherwise `value` is a loaded object."""

    name: str  # what messages call it
    path: Path | None = None  # a file or a folder
    data: bytes | None = field(default=None, repr=False)  # a file that must not touch the disk
    value: Any = field(default=None, repr=False)
    upload: bool = False  # sent by a stranger: never unpickled, and nothing beside it is read

    @classmethod
    def of(cls, given: object, role: str) -> Source:
        """Wrap what a user passed. `role` names a loaded object in messages."""
        if isinstance(given, Source):
            return given
        if isinstance(given, str | os.PathLike):
            return cls(os.fsdecode(given), path=Path(given))
        if isinstance(given, bytes):
            return cls(f"<{role}>", data=given)
        return cls(f"<{role}>", value=given)

    @property
    def is_loaded(self) -> bool:
        """Whether this is a Python object, to be found in `value`."""
        return self.path is None and self.data is None

    @property
    def is_folder(self) -> bool:
        """Whether this is a folder on disk."""
        return self.path is not None and os.path.isdir(self.path)  # noqa: PTH112 - never raises

    def __str__(self) -> str:
        return self.name
