"""The two ways of an upload, shared by the forms and the API: queued, or scored and forgotten."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from starlette.concurrency import run_in_threadpool

from snellen.clients.captcha import TOKEN_FIELD
from snellen.core.errors import Notice
from snellen.formats.limits import MIB
from snellen.server.boards import Board
from snellen.server.refusal import RefusedError
from snellen.server.rules import submissions
from snellen.server.rules.contest import life_of
from snellen.server.rules.details import FormFields
from snellen.server.rules.scores import ExactScores, ScoresView
from snellen.server.scoring.sandbox import score_in_child
from snellen.server.scoring.task import ScoringOutcome, UploadedFile
from snellen.server.scoring.worker import task_for
from snellen.server.store.storage import Upload
from snellen.server.store.tables import Account
from snellen.server.web.forms import read_upload
from snellen.server.web.visit import AppState, Visit

_log = logging.getLogger("snellen.server")
_MEMORY_FOR_UPLOADS = 1024 * MIB


@dataclass(frozen=True, slots=True)
class ReceiptView:
    """The result on a board that keeps nothing. There is no other copy."""

    board: str
    state: Literal["scored"]
    email: str
    received_at: datetime
    scores: ScoresView
    warnings: list[Notice]


class _FormCaptcha:
    """Verifies a form's captcha once. A token lives 120 seconds, and an upload can take longer."""

    def __init__(self, visit: Visit, values: dict[str, str], *, private: bool = False) -> None:
        self._visit, self._values, self._private = visit, values, private
        self._has_passed = False

    def verify_early(self) -> None:
        """Verify it before the file, if it has come by then. Our pages send it first."""
        if self._values.get(TOKEN_FIELD):
            self.verify()

    def verify(self) -> None:
        if not self._has_passed:
            self._visit.require_captcha(self._values, private=self._private)
            self._has_passed = True


async def queue_upload(
    visit: Visit, account: Account, board: Board, values: dict[str, str]
) -> tuple[str, bool]:
    """Take an upload for the queue; see `submissions.accept`. `values` gets the form's text."""
    site = visit.site
    site.require_writable()
    visit.host.uploads.count(account.id)
    upload, captcha = site.storage.receive(), _FormCaptcha(visit, values)

    def accept() -> tuple[str, bool]:
        if not visit.by_token:
            visit.require_csrf(values)
        captcha.verify()
        key = visit.request.headers.get("idempotency-key") or values.get("key")
        return submissions.accept(
            site, board, account, values, upload, key, careful=not visit.by_token
        )

    try:
        await read_upload(visit.request, board.config, values, upload, captcha.verify_early)
        return await run_in_threadpool(accept)
    except OSError as error:
        _log.error("cannot store an upload: %s", error)
        message = "The server could not store the upload. Nothing was kept or charged."
        raise RefusedError(507, "storage_failed", message) from None
    finally:
        await run_in_threadpool(upload.discard)


async def score_and_forget(visit: Visit, board: Board, values: dict[str, str]) -> ReceiptView:
    """Score within the request, in memory. No row, file or log line tells of it."""
    visit.host.uploads.count(visit.account.id if visit.account else visit.address)
    upload, captcha = Upload(), _FormCaptcha(visit, values, private=True)
    with _memory_for(visit.host, board):
        await read_upload(visit.request, board.config, values, upload, captcha.verify_early)
        received_at = visit.site.now()
        life_of(visit.site, board).require_open("more files", or_late=True)
        fields = FormFields(values)
        email = fields.email(visit.account.email if visit.by_token and visit.account else "")
        fields.raise_any()
        await run_in_threadpool(captcha.verify)
        verdict = await _score(visit, board, upload)
    if verdict.aggregates is None:
        raise RefusedError.of(422 if verdict.state == "refused" else 500, verdict.errors)
    scores = ExactScores(verdict.aggregates, board, board.bundle, current=True).view()
    return ReceiptView(board.id, "scored", email, received_at, scores, list(verdict.warnings))


async def _score(visit: Visit, board: Board, upload: Upload) -> ScoringOutcome:
    task = task_for(
        board, [UploadedFile(name, data=data) for name, data in upload.contents.items()]
    )
    limits = visit.site.config.limits
    async with visit.host.scoring_now:
        verdict = await run_in_threadpool(
            score_in_child, task, limits.scoring_seconds, limits.scoring_memory_mib
        )
    if verdict.state in ("failed", "crashed"):
        _log.error("board %s could not score: %s %s", board.id, verdict.errors[0].code, verdict.log)
    return verdict


@contextmanager
def _memory_for(host: AppState, board: Board) -> Iterator[None]:
    """Bound what uploads hold in memory together. Only the event loop comes here."""
    most = board.config.max_files * board.config.max_file_bytes
    if host.bytes_promised and host.bytes_promised + most > _MEMORY_FOR_UPLOADS:
        raise RefusedError(503, "busy", "The server is busy. Please try again in a minute.")
    host.bytes_promised += most
    try:
        yield
    finally:
        host.bytes_promised -= most
