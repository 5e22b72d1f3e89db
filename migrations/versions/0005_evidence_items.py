"""Items of the list carry their evidence and keep their numbers. Flagged prices get a history."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    _extend_lists()
    _add_suspects()


def _extend_lists() -> None:
    op.add_column("plans", sa.Column("last_rank", sa.Integer, nullable=False, server_default="0"))
    for column in (
        sa.Column("position", sa.Integer, nullable=False, server_default="0"),
        *(sa.Column(name, sa.Double) for name in ("chance_wrong", "mark_error", "room")),
        sa.Column("witnesses", sa.JSON),
        sa.Column("members", sa.Integer),
    ):
        op.add_column("plan_items", column)
    op.execute("UPDATE plan_items SET position = rank")
    op.execute(
        "UPDATE plans SET last_rank = (SELECT coalesce(max(rank), 0) FROM plan_items"
        " WHERE plan_day = plans.day AND state <> 'overflow')"
    )


def _add_suspects() -> None:
    op.create_table(
        "suspects",
        sa.Column("id", sa.Integer, nullable=False),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("market_id", "contract", "day")),
        sa.Column("settle", sa.Double),
        sa.Column("fault", sa.Text, nullable=False),
        sa.Column("is_gross", sa.Boolean, nullable=False),
        sa.Column("raised_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("cleared_at", sa.DateTime(timezone=True)),
        sa.Column("cleared_day", sa.Integer),
        sa.PrimaryKeyConstraint("id", name="pk_suspects"),
        sa.ForeignKeyConstraint(
            ["market_id"], ["markets.id"], name="fk_suspects_market_id_markets"
        ),
    )
    op.create_index("ix_suspects_cleared_at", "suspects", ["cleared_at"])
    op.create_index("ix_suspects_market_id", "suspects", ["market_id", "day"])
