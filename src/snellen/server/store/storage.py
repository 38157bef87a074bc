"""Uploaded files: written aside, synced, and only then moved into place."""

from __future__ import annotations

import hashlib
import io
import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from snellen.server.refusal import RefusedError
from snellen.server.store.tables import new_id

_ABANDONED_SECONDS = 24 * 3600


class StoredFile(Struct, frozen=True):
    """One file of a submission."""

    name: str
    size: int
    sha256: str


class Upload:
    """Files as they arrive: into a folder of their own or, without one, into memory alone."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self.files: list[StoredFile] = []
        self.contents: dict[str, bytes] = {}  # by name, if there is no folder
        self._name, self._size, self._digest = "", 0, hashlib.sha256()
        self._stream: BinaryIO = io.BytesIO()

    def begin(self, name: str) -> None:
        """Start a file. Its name is the sender's, made harmless."""
        self._name, self._size, self._digest = plain_name(name), 0, hashlib.sha256()
        if any(one.name.lower() == self._name.lower() for one in self.files):
            raise RefusedError(400, "duplicate_file", f"Two files are named {self._name}.")
        if self.folder:
            self.folder.mkdir(parents=True, exist_ok=True)
        self._stream = (self.folder / self._name).open("xb") if self.folder else io.BytesIO()

    def write(self, data: bytes) -> None:
        """Add to the file."""
        self._stream.write(data)
        self._digest.update(data)
        self._size += len(data)

    def end(self) -> None:
        """Finish the file, and wait for the disk."""
        with self._stream as stream:
            if isinstance(stream, io.BytesIO):
                self.contents[self._name] = stream.getvalue()
            else:
                stream.flush()
                os.fsync(stream.fileno())
        self.files.append(StoredFile(self._name, self._size, self._digest.hexdigest()))

    def discard(self) -> None:
        """Drop whatever `Storage.keep` has not taken."""
        with suppress(OSError):  # a full disk fails the last flush too
            self._stream.close()
        self.contents.clear()
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)


class Storage:
    """A folder that the server and every worker can reach. No route serves anything in it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._incoming, self.uploads = root / "incoming", root / "uploads"

    def exists(self) -> bool:
        """Whether a server has been set up here."""
        return self.uploads.is_dir()

    def create(self) -> None:
        """Make the folders that are missing."""
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._incoming.mkdir(exist_ok=True)
        self.uploads.mkdir(exist_ok=True)

    def receive(self) -> Upload:
        """Make room for an upload."""
        return Upload(self._incoming / new_id())

    def folder(self, submission_id: str) -> Path:
        """Where a submission's files lie."""
        return self.uploads / submission_id

    def keep(self, upload: Upload, submission_id: str) -> None:
        """Move a whole upload into place. Once this returns, a power cut cannot lose it."""
        if upload.folder is None:
            raise ValueError("an upload in memory is not for keeping")
        _sync(upload.folder)
        upload.folder.rename(self.folder(submission_id))
        _sync(self.uploads)

    def delete(self, submission_id: str) -> None:
        """Delete a submission's files."""
        shutil.rmtree(self.folder(submission_id), ignore_errors=True)

    def sweep(self) -> None:
        """Delete what a killed server left of uploads that it never acknowledged."""
        for folder in self._incoming.iterdir():
            with suppress(OSError):  # another server may have just moved it into place
                if time.time() - folder.stat().st_mtime > _ABANDONED_SECONDS:
                    shutil.rmtree(folder)


def plain_name(name: str) -> str:
    """A file name that is safe on any disk. Some benchmarks read meaning from names."""
    last = re.split(r"[/\\]", name)[-1]
    kept = re.sub(r"[^\w .+=@(),-]", "_", last).encode()[-150:].decode(errors="ignore")
    return kept.strip(". ") or "upload"


def _sync(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
