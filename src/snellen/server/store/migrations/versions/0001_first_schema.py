"""The first schema."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Integer, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    """Make every table."""
    _accounts()
    _submissions()
    _bookkeeping()


def _texts(*names: str) -> list[Column[str]]:
    return [Column(name, Text, nullable=False) for name in names]


def _accounts() -> None:
    op.create_table(
        "accounts",
        Column("id", Text, primary_key=True),
        Column("email", Text, nullable=False, unique=True),
        *_texts("name", "password_hash", "standing"),
        Column("created_at", BigInteger, nullable=False),
    )
    op.create_table(
        "credentials",
        Column("id", Text, primary_key=True),
        Column("digest", Text, nullable=False, unique=True),
        Column("account_id", Text, ForeignKey("accounts.id"), nullable=False, index=True),
        *_texts("kind", "label"),
        Column("created_at", BigInteger, nullable=False),
        Column("expires_at", BigInteger),
    )


def _submissions() -> None:
    op.create_table(
        "submissions",
        Column("id", Text, primary_key=True),
        Column("account_id", Text, ForeignKey("accounts.id"), nullable=False),
        Column("idempotency_key", Text),
        *_texts("board", "request_digest", "files", "details", "state", "errors", "warnings"),
        Column("wants_public", Boolean, nullable=False),
        Column("submitted_at", BigInteger, nullable=False),
        Column("published_at", BigInteger),
        Column("removed_at", BigInteger),
        *_texts("removal_reason"),
        Column("revision", Integer, nullable=False),
    )
    op.create_index(
        "submissions_by_key", "submissions", ["account_id", "idempotency_key"], unique=True
    )
    op.create_index("submissions_by_board", "submissions", ["board", "published_at"])
    op.create_table(
        "results",
        Column("submission_id", Text, ForeignKey("submissions.id"), primary_key=True),
        Column("number", Integer, primary_key=True, autoincrement=False),
        *_texts("bundle", "aggregates"),
        Column("scored_at", BigInteger, nullable=False),
    )


def _bookkeeping() -> None:
    op.create_table(
        "jobs",
        Column("submission_id", Text, ForeignKey("submissions.id"), primary_key=True),
        *_texts("board"),
        Column("rescoring", Boolean, nullable=False),
        Column("queued_at", BigInteger, nullable=False),
        Column("attempts", Integer, nullable=False),
        Column("lease", Text),
        Column("free_at", BigInteger, nullable=False),
    )
    op.create_table(
        "ledger",
        Column("submission_id", Text, ForeignKey("submissions.id"), primary_key=True),
        Column("kind", Text, primary_key=True),
        Column("account_id", Text, ForeignKey("accounts.id"), nullable=False),
        *_texts("pool"),
        Column("charged_at", BigInteger, nullable=False),
    )
    op.create_index("ledger_by_account", "ledger", ["account_id", "kind", "pool", "charged_at"])
    op.create_table(
        "heartbeats",
        Column("worker", Text, primary_key=True),
        Column("seen_at", BigInteger, nullable=False),
    )
