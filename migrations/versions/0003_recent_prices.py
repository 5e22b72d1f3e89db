"""Figures about the present come from memory, and no longer from stored copies of prices."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for table in ("tails", "tips", "windows", "candidates"):
        op.drop_table(table)
    for name in ("assessed_revision", "published"):
        op.add_column("markets", sa.Column(name, sa.BigInteger, nullable=False, server_default="0"))
    for name in ("assessed_last_day", "repriced_from", "figures_from"):
        op.add_column("markets", sa.Column(name, sa.Integer))
    op.add_column("markets", sa.Column("fit_error", sa.Text))
    op.execute("UPDATE markets SET assessed_last_day = last_day, repriced_from = pending_from")
    for name in ("first_day", "next_day", "next_contract", "next_is_doubtful"):
        op.add_column("latest", sa.Column(name, sa.Integer))
    op.add_column("latest", sa.Column("residual_after_best", sa.Double))
    op.execute("UPDATE latest SET next_day = best_day, next_contract = best_contract")
    _add_evidence_tables()
    # The newest figures stay readable until the next cycle has worked them all out again.
    op.execute("UPDATE markets SET method = '' WHERE method IS NOT NULL")


def _add_evidence_tables() -> None:
    def whole(*names: str) -> list[sa.Column[int]]:
        return [sa.Column(name, sa.Integer, nullable=False, autoincrement=False) for name in names]

    op.create_table(
        "witness_choice",
        *whole("number"),
        sa.Column("anchor", sa.Integer),
        sa.PrimaryKeyConstraint("number", name="pk_witness_choice"),
    )
    op.create_table(
        "witnesses",
        *whole("market_id", "place", "witness_id", "is_lagged"),
        sa.PrimaryKeyConstraint("market_id", "place", name="pk_witnesses"),
        sqlite_with_rowid=False,
    )
    sizes = "settle", "expected", "room", "chance_wrong", "error", "score", "move", "usual_move"
    op.create_table(
        "doubts",
        *whole("market", "place", "day", "contract", "age", "kind", "source", "other_source"),
        *whole("related_0", "related_1", "related_2", "neighbours_0", "neighbours_1"),
        *(sa.Column(name, sa.Double) for name in (*sizes, "figure")),
        sa.PrimaryKeyConstraint("market", "place", name="pk_doubts"),
        sqlite_with_rowid=False,
    )
