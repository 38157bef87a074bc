"""Closings, final entries, paired tests, withdrawn samples, and uploads that a warning stops."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Text, false

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    """Add columns and tables. No stored value changes."""
    for name in ("strict", "held", "outdated"):
        op.add_column("submissions", Column(name, Boolean, nullable=False, server_default=false()))
    op.add_column("submissions", Column("chosen_at", BigInteger))
    op.add_column("submissions", Column("role", Text, nullable=False, server_default=""))
    op.create_table(
        "closings",
        Column("board", Text, primary_key=True),
        Column("closed_at", BigInteger, nullable=False),
        Column("released", Boolean, nullable=False),
        Column("ranked_by", Text),
    )
    op.create_table(
        "pair_tests",
        Column("first", Text, ForeignKey("submissions.id"), primary_key=True),
        Column("second", Text, ForeignKey("submissions.id"), primary_key=True),
        Column("basis", Text, primary_key=True),
        Column("board", Text, nullable=False),
        Column("alike", Boolean),
    )
    op.create_table(
        "withdrawals",
        Column("board", Text, primary_key=True),
        Column("sample", Text, primary_key=True),
    )
