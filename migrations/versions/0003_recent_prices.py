"""Figures about the present come from memory, and no longer from stored copies of prices."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for table in ("tails", "tips", "windows"):
        op.drop_table(table)
    for name in ("assessed_revision", "published"):
        op.add_column("markets", sa.Column(name, sa.BigInteger, nullable=False, server_default="0"))
    for name in ("assessed_last_day", "repriced_from", "figures_from"):
        op.add_column("markets", sa.Column(name, sa.Integer))
    op.add_column("markets", sa.Column("fit_error", sa.Text))
    op.execute("UPDATE markets SET assessed_last_day = last_day, repriced_from = pending_from")
    for name in ("first_day", "doubt_day", "doubt_contract"):
        op.add_column("latest", sa.Column(name, sa.Integer))
    # The newest figures stay readable until the next cycle has worked them all out again.
    op.execute("UPDATE markets SET method = '' WHERE method IS NOT NULL")
