"""Positions, settings, each day's totals and late data have a history."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    _add_versions()
    _add_positions()
    _add_days()


def _add_versions() -> None:
    for table, kind, names in (
        ("settings_versions", sa.JSON(), ("settings", "sources")),
        ("position_versions", sa.Text(), ("digest", "unit")),
    ):
        op.create_table(
            table,
            sa.Column("id", sa.Integer, nullable=False),
            sa.Column("at", _MOMENT, nullable=False),
            *(sa.Column(name, kind, nullable=False) for name in names),
            sa.PrimaryKeyConstraint("id", name=f"pk_{table}"),
        )
        op.create_index(f"ix_{table}_at", table, ["at"])


def _add_positions() -> None:
    op.create_table(
        "positions",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("market_key", sa.Text, nullable=False),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("contract", "first_version")),
        sa.Column("lots", sa.Double, nullable=False),
        sa.Column("point_money", sa.Double),
        sa.Column("end_version", sa.Integer),
        sa.PrimaryKeyConstraint("id", name="pk_positions"),
    )
    op.create_index("ix_positions_end_version", "positions", ["end_version"])


def _add_days() -> None:
    op.create_table(
        "day_totals",
        sa.Column("day", sa.Integer, nullable=False, autoincrement=False),
        sa.Column("at", _MOMENT, nullable=False),
        *(
            sa.Column(name, sa.Integer, nullable=False)
            for name in ("position_version", "trade_day", "left_out")
        ),
        *(sa.Column(name, sa.Double) for name in ("exposure", "residual_exposure")),
        sa.Column("fronts", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("day", name="pk_day_totals"),
    )
    op.create_table(
        "late_spells",
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("id", "market_id", "last_day")),
        sa.Column("noticed_at", _MOMENT, nullable=False),
        sa.Column("ended_at", _MOMENT),
        sa.PrimaryKeyConstraint("id", name="pk_late_spells"),
        sa.ForeignKeyConstraint(
            ["market_id"], ["markets.id"], name="fk_late_spells_market_id_markets"
        ),
    )
    op.create_index("ix_late_spells_ended_at", "late_spells", ["ended_at"])
