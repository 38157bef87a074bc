"""The database's tables. A change here needs a new file in ``migrations/versions``.

Ids are random text, times are whole microseconds and structured values are JSON text, so rows
mean the same on SQLite and PostgreSQL, and a backup of one restores into the other.
"""

from __future__ import annotations

import re
import secrets
from datetime import UTC, datetime, timedelta
from typing import Literal, TypeAlias

from sqlalchemy import BigInteger, Dialect, ForeignKey, Index, Text, TypeDecorator
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

State: TypeAlias = Literal["queued", "running", "scored", "refused", "failed", "cancelled"]
Standing: TypeAlias = Literal["invited", "pending", "active", "disabled"]
Secret: TypeAlias = Literal["session", "token", "invitation", "used invitation"]
Role: TypeAlias = Literal["", "final", "late"]
PENDING: tuple[State, ...] = ("queued", "running")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)


def new_id() -> str:
    """An id that cannot be guessed, and says nothing of order or owner."""
    return secrets.token_hex(10)


def is_id(text: str) -> bool:
    """Whether the text could have come from `new_id`."""
    return re.fullmatch("[0-9a-f]{20}", text) is not None


class _Moment(TypeDecorator[datetime]):
    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> int | None:
        return None if value is None else (value - _EPOCH) // _TICK

    def process_result_value(self, value: int | None, dialect: Dialect) -> datetime | None:
        return None if value is None else _EPOCH + value * _TICK


class Row(DeclarativeBase):
    """A row of any table."""

    type_annotation_map = {str: Text, datetime: _Moment}  # noqa: RUF012


class Account(Row):
    """A person or a team. Quotas count by account."""

    __tablename__ = "accounts"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    email: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    password_hash: Mapped[str] = mapped_column(default="")
    standing: Mapped[Standing] = mapped_column(Text)
    created_at: Mapped[datetime]


class Credential(Row):
    """The hash of a login session, an API token or an invitation."""

    __tablename__ = "credentials"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    digest: Mapped[str] = mapped_column(unique=True)
    kind: Mapped[Secret] = mapped_column(Text)
    account_id: Mapped[str] = mapped_column(ForeignKey("accounts.id"), index=True)
    label: Mapped[str] = mapped_column(default="")
    created_at: Mapped[datetime]
    expires_at: Mapped[datetime | None]


class SubmissionRow(Row):
    """An upload, what its sender said of it, and how far it has come."""

    __tablename__ = "submissions"
    __table_args__ = (
        Index("submissions_by_key", "account_id", "idempotency_key", unique=True),
        Index("submissions_by_board", "board", "published_at"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    board: Mapped[str]
    account_id: Mapped[str] = mapped_column(ForeignKey("accounts.id"))
    idempotency_key: Mapped[str | None]
    request_digest: Mapped[str]  # tells a repeat from another request under the same key
    files: Mapped[str]  # a list of `storage.StoredFile`
    details: Mapped[str]  # `details.Details`
    state: Mapped[State] = mapped_column(Text)
    errors: Mapped[str] = mapped_column(default="[]")  # notices fit for the owner to read
    warnings: Mapped[str] = mapped_column(default="[]")
    wants_public: Mapped[bool]  # holds a slot of the quota until scoring ends
    submitted_at: Mapped[datetime]
    published_at: Mapped[datetime | None]
    removed_at: Mapped[datetime | None]
    removal_reason: Mapped[str] = mapped_column(default="")
    revision: Mapped[int] = mapped_column()  # rises with each change
    strict: Mapped[bool] = mapped_column(default=False)  # a warning of the public check stops it
    held: Mapped[bool] = mapped_column(default=False)  # one has, and its owner may overrule that
    outdated: Mapped[bool] = mapped_column(default=False)  # its scores could not be renewed
    chosen_at: Mapped[datetime | None]  # when its owner picked it for the final ranking
    role: Mapped[Role] = mapped_column(Text, default="")  # once its board has closed

    results: Mapped[list[StoredResult]] = relationship(order_by="StoredResult.number")

    __mapper_args__ = {"version_id_col": revision}  # noqa: RUF012


class StoredResult(Row):
    """One scoring of a submission. Rescoring adds a row, and the last one counts."""

    __tablename__ = "results"

    submission_id: Mapped[str] = mapped_column(ForeignKey("submissions.id"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    bundle: Mapped[str]
    aggregates: Mapped[str]  # `aggregates.Aggregates`: unrounded, and with nothing per sample
    scored_at: Mapped[datetime]


class JobRow(Row):
    """Scoring that is owed. The row goes in the transaction that stores the outcome."""

    __tablename__ = "jobs"

    submission_id: Mapped[str] = mapped_column(ForeignKey("submissions.id"), primary_key=True)
    board: Mapped[str]
    rescoring: Mapped[bool] = mapped_column(default=False)
    queued_at: Mapped[datetime]
    attempts: Mapped[int] = mapped_column(default=0)
    lease: Mapped[str | None]  # only its holder may store the outcome
    free_at: Mapped[datetime]  # when a worker may next take it


class Charge(Row):
    """A spent slot of a quota. Rows are only ever added."""

    __tablename__ = "ledger"
    __table_args__ = (Index("ledger_by_account", "account_id", "kind", "pool", "charged_at"),)

    submission_id: Mapped[str] = mapped_column(ForeignKey("submissions.id"), primary_key=True)
    kind: Mapped[str] = mapped_column(primary_key=True)
    account_id: Mapped[str] = mapped_column(ForeignKey("accounts.id"))
    pool: Mapped[str]
    charged_at: Mapped[datetime]


class Closing(Row):
    """The record that a board has closed. Its entries got their roles in the same transaction."""

    __tablename__ = "closings"

    board: Mapped[str] = mapped_column(primary_key=True)
    closed_at: Mapped[datetime]
    released: Mapped[bool]  # the held-out scores have been shown, so no config reopens it
    ranked_by: Mapped[str | None]


class PairTest(Row):
    """Whether a paired test tells two neighbours of a final ranking apart. No more is kept."""

    __tablename__ = "pair_tests"

    first: Mapped[str] = mapped_column(ForeignKey("submissions.id"), primary_key=True)
    second: Mapped[str] = mapped_column(ForeignKey("submissions.id"), primary_key=True)
    basis: Mapped[str] = mapped_column(primary_key=True)  # the bundle and the metric
    board: Mapped[str]
    alike: Mapped[bool | None]  # None if the test failed


class Withdrawal(Row):
    """A sample that an entry answered, and that had left the labels when it was scored again."""

    __tablename__ = "withdrawals"

    board: Mapped[str] = mapped_column(primary_key=True)
    sample: Mapped[str] = mapped_column(primary_key=True)


class Heartbeat(Row):
    """When a worker was last known to be alive."""

    __tablename__ = "heartbeats"

    worker: Mapped[str] = mapped_column(primary_key=True)
    seen_at: Mapped[datetime]
