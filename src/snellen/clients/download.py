"""Fetching files over HTTP, taking up an interrupted transfer where it stopped."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2

from snellen.core.context import Progress, no_progress
from snellen.core.errors import InputError, UnfinishedError
from snellen.core.version import __version__

_RETRIED = frozenset((408, 425, 429, 500, 502, 503, 504))
_LONGEST_PAUSE = 30.0
_ELSEWHERE = "name another place to fetch it from"


class _SetbackError(Exception):
    """A failure that another try may get past."""


class _Partial:
    """A transfer in progress: its bytes, and which version of which file they are of."""

    def __init__(self, target: Path) -> None:
        self.data = target.with_name(f".{target.name}.part")
        self.note = target.with_name(f".{target.name}.from")

    @property
    def size(self) -> int:
        return self.data.stat().st_size if self.data.exists() else 0

    def resume_headers(self, url: str) -> dict[str, str]:
        noted = self.note.read_text("utf-8", "replace") if self.note.exists() else ""
        source, _, version = noted.partition("\n")
        if source != url or not self.size:
            return {}
        return {"Range": f"bytes={self.size}-"} | ({"If-Range": version} if version else {})

    def restart(self, url: str, response: httpx2.Response) -> None:
        tag = response.headers.get("ETag", "W/")  # a weak tag may not be used for a range
        version = response.headers.get("Last-Modified", "") if tag.startswith("W/") else tag
        self.data.parent.mkdir(parents=True, exist_ok=True)
        self.data.write_bytes(b"")
        self.note.write_text(f"{url}\n{version if version.isascii() else ''}", "utf-8")


@dataclass(frozen=True, slots=True)
class Downloader:
    """Threads may share one, for different files."""

    client: httpx2.Client
    retries: int = 4  # in a row without progress
    pause: float = 0.5  # seconds before the first retry; it doubles

    def fetch(self, url: str, target: Path, progress: Progress = no_progress) -> None:
        """Save a URL as `target`, which appears only when it is whole.

        On `UnfinishedError`, what arrived stays in a hidden file, and the next call goes on.
        """
        partial, failures = _Partial(target), 0
        furthest = partial.size
        while True:
            try:
                self._transfer(url, partial, progress, target.name)
                partial.data.replace(target)
                partial.note.unlink(missing_ok=True)
                return
            except (httpx2.InvalidURL, httpx2.UnsupportedProtocol) as error:
                problem, fix = f"is not a URL ({error})", "start it with http:// or https://"
                raise InputError(url, "", problem, fix, code="bad_url") from None
            except (httpx2.HTTPError, _SetbackError) as error:
                failures = 0 if partial.size > furthest else failures + 1
                furthest = max(furthest, partial.size)
                if failures > self.retries:
                    problem = f"could not be fetched ({str(error) or type(error).__name__})"
                    fix = f"run this again to go on from where it stopped, or {_ELSEWHERE}"
                    raise UnfinishedError(url, "", problem, fix, code="download_failed") from None
                time.sleep(min(self.pause * (2**failures - 1), _LONGEST_PAUSE))
            except OSError as error:
                problem = f"cannot be written ({error.strerror or error})"
                fix = "see that the folder can be written to and has room, and run this again"
                raise UnfinishedError(target, "", problem, fix, code="unwritable") from None

    def _transfer(self, url: str, partial: _Partial, progress: Progress, label: str) -> None:
        with self.client.stream("GET", url, headers=partial.resume_headers(url)) as response:
            status = response.status_code
            if status in (206, 416):
                start, total = _content_range(response)
                if status == 416 and total == partial.size > 0:
                    return
                if start != partial.size:
                    partial.data.unlink(missing_ok=True)
                    raise _SetbackError("the server sent another part than was asked for")
            elif status == 200:
                length = response.headers.get("Content-Length", "")
                total = int(length) if length.isdecimal() else None
                partial.restart(url, response)
            elif status in _RETRIED:
                raise _SetbackError(f"HTTP {status}")
            else:
                problem, fix = f"could not be fetched (HTTP {status})", _ELSEWHERE
                raise UnfinishedError(url, "", problem, fix, code="download_refused")
            with progress(label, total) as advance, partial.data.open("ab") as stream:
                advance(partial.size)
                for block in response.iter_raw():
                    advance(stream.write(block))
        if total not in (None, partial.size):
            raise _SetbackError(f"{partial.size:,} of {total:,} bytes arrived")


def _content_range(response: httpx2.Response) -> tuple[int | None, int | None]:
    """Where the part starts, and the size of the whole, as far as the server says."""
    stated = response.headers.get("Content-Range", "")
    found = re.fullmatch(r"bytes (?:(\d{1,19})-\d+|\*)/(?:(\d{1,19})|\*)", stated)
    start, total = found.groups() if found else (None, None)
    return int(start) if start else None, int(total) if total else None


@contextmanager
def open_downloader(retries: int = 4, timeout: float = 60) -> Iterator[Downloader]:
    """A downloader that keeps its connections open. `timeout` is for a silent server."""
    # Ranges count stored bytes, so the server must not compress them on the way.
    headers = {"User-Agent": f"snellen/{__version__}", "Accept-Encoding": "identity"}
    with httpx2.Client(headers=headers, timeout=timeout, follow_redirects=True) as client:
        yield Downloader(client, retries)
