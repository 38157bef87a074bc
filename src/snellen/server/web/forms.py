"""Request bodies, read as they arrive and within limits.

The framework's own form reader spools large files to a temporary folder, which a board that
promises to keep nothing cannot allow.
"""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from urllib.parse import parse_qsl

import msgspec
from fastapi import Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from snellen.formats.limits import MIB
from snellen.server.config import BoardConfig
from snellen.server.refusal import RefusedError
from snellen.server.store.storage import Upload

_FIELD_BYTES = 64 * 1024  # for all of a form's text together
_SILENCE_SECONDS = 60
# A browser shows no answer until it has sent everything, so some excess is read and dropped.
_EXCESS_BYTES = 32 * MIB


async def read_fields(request: Request) -> dict[str, str]:
    """Read a small form, or a JSON object of the same fields."""
    too_long = RefusedError(413, "too_large", "The form's text is too long.")
    body = b"".join([chunk async for chunk in _chunks(request, _FIELD_BYTES, too_long)])
    if not request.headers.get("content-type", "").startswith("application/json"):
        return dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))
    try:
        given = msgspec.json.decode(body or b"{}", type=dict[str, str | bool | int | None])
    except (msgspec.DecodeError, UnicodeError) as error:
        raise RefusedError(400, "bad_form", f"The body is not a JSON form: {error}.") from None
    return {key: str(value) for key, value in given.items() if value is not None}


async def read_upload(
    request: Request,
    board: BoardConfig,
    values: dict[str, str],
    upload: Upload,
    before_file: Callable[[], None],
) -> None:
    """Read a multipart form into `values` and `upload`, also as far as it goes if it is refused.

    `before_file` is called as each file begins, and may refuse the form.
    """
    kind, parameters = parse_options_header(request.headers.get("content-type"))
    if kind != b"multipart/form-data" or not parameters.get(b"boundary"):
        raise RefusedError(415, "bad_form", "Send the upload as multipart/form-data.")
    parts = _Parts(board, values, upload, before_file)
    try:
        parser = parts.parser(parameters[b"boundary"])
        async for chunk in _upload_chunks(request, board):
            await run_in_threadpool(parser.write, chunk)
    except FormParserError:
        raise RefusedError(400, "bad_form", "The upload is not a well-formed form.") from None
    if parts.refusal:
        raise parts.refusal
    if not parts.ended:
        raise _cut_short()
    if not upload.files:
        raise RefusedError(400, "missing_file", "Choose a file to upload.")


async def drop_upload(request: Request, board: BoardConfig) -> None:
    """Read an upload without keeping it, so that its sender's browser shows the answer."""
    with suppress(RefusedError):
        async for _ in _upload_chunks(request, board):
            pass


def _upload_chunks(request: Request, board: BoardConfig) -> AsyncIterator[bytes]:
    limit = board.max_files * board.max_file_bytes + _EXCESS_BYTES
    return _chunks(request, limit, _too_large(board))


def _too_large(board: BoardConfig) -> RefusedError:
    message = (
        f"The file is over this board's limit of {board.max_file_bytes:,} bytes. "
        "JSON is much smaller when it is written without indentation."
    )
    return RefusedError(413, "too_large", message)


def _cut_short() -> RefusedError:
    return RefusedError(400, "upload_cut_short", "The upload ended early. Send it again.")


async def _chunks(request: Request, limit: int, refusal: RefusedError) -> AsyncIterator[bytes]:
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared[:20]) > limit:
        raise refusal
    stream, size = request.stream(), 0
    try:
        while chunk := await asyncio.wait_for(anext(stream, b""), _SILENCE_SECONDS):
            size += len(chunk)
            if size > limit:
                raise refusal
            yield chunk
    except (ClientDisconnect, TimeoutError):
        raise _cut_short() from None


class _Parts:
    """Sends each part of a form to its place. After a refusal, files are read and dropped."""

    def __init__(
        self,
        board: BoardConfig,
        values: dict[str, str],
        upload: Upload,
        before_file: Callable[[], None],
    ) -> None:
        self._board, self._values, self._upload = board, values, upload
        self._before_file = before_file
        self._header, self._disposition, self._text = bytearray(), b"", bytearray()
        self._field: str | None = None  # the name of the text field that is being read
        self._file_size: int | None = None  # of the file that is being kept
        self._text_size = 0
        self.refusal: RefusedError | None = None
        self.ended = False

    def parser(self, boundary: bytes) -> MultipartParser:
        return MultipartParser(
            boundary,
            {
                "on_header_field": self._on_header,
                "on_header_value": self._on_header,
                "on_header_end": self._on_header_end,
                "on_headers_finished": self._on_begin,
                "on_part_data": self._on_data,
                "on_part_end": self._on_part_end,
                "on_end": lambda: setattr(self, "ended", True),
            },
        )

    def _count_text(self, size: int) -> None:
        self._text_size += size
        if self._text_size > _FIELD_BYTES:
            raise RefusedError(413, "too_large", "The form's text is too long.")

    def _on_header(self, data: bytes, start: int, end: int) -> None:
        self._count_text(end - start)
        self._header += data[start:end]

    def _on_header_end(self) -> None:
        name = b"content-disposition"
        if self._header.lower().startswith(name):
            self._disposition = bytes(self._header[len(name) :])
        self._header.clear()

    def _on_begin(self) -> None:
        self._count_text(1)
        _, parameters = parse_options_header(self._disposition)
        self._disposition = b""
        if b"filename" not in parameters:
            self._field = parameters.get(b"name", b"").decode(errors="replace")
        elif parameters[b"filename"] and not self.refusal:  # an empty name: none was chosen
            self._begin_file(parameters[b"filename"].decode(errors="replace"))

    def _begin_file(self, name: str) -> None:
        most = self._board.max_files
        if len(self._upload.files) == most:
            message = f"This board takes {'one file' if most == 1 else f'at most {most} files'}."
            self.refusal = RefusedError(400, "too_many_files", message)
            return
        try:
            self._before_file()
        except RefusedError as refusal:
            self.refusal = refusal
            return
        self._upload.begin(name)
        self._file_size = 0

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        if self._field is not None:
            self._count_text(end - start)
            self._text += data[start:end]
        elif self._file_size is not None:
            self._file_size += end - start
            if self._file_size > self._board.max_file_bytes:
                self.refusal, self._file_size = _too_large(self._board), None
            else:
                self._upload.write(data[start:end])

    def _on_part_end(self) -> None:
        if self._field is not None:
            self._values[self._field] = self._text.decode(errors="replace")
        elif self._file_size is not None:
            self._upload.end()
        self._field, self._file_size = None, None
        self._text.clear()
