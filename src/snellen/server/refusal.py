"""A request that the server will not carry out."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from typing import Self

from snellen.core.errors import Notice


class RefusedError(Exception):
    """An HTTP status with its causes. The messages are written for the sender, and are shown."""

    def __init__(
        self, status: int, code: str, message: str, retry_at: datetime | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.retry_at = status, retry_at
        self.errors = [Notice(code, message)]

    @classmethod
    def of(cls, status: int, errors: Iterable[Notice]) -> Self:
        """Refuse for several causes at once."""
        first, *others = errors
        refusal = cls(status, first.code, first.message)
        refusal.errors += others
        return refusal


def not_found(what: str) -> RefusedError:
    """The one answer for what does not exist and for what the viewer may not know of."""
    return RefusedError(404, "not_found", f"There is no such {what}.")
