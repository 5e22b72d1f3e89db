"""Deliveries can be held, rejected and accepted."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_OPTIONAL: tuple[tuple[Any, tuple[str, ...]], ...] = (
    (sa.Integer(), ("number", "price_count", "first_day", "last_day", "part_of")),
    (sa.Text(), ("fault", "reason", "proposed_state", "proposed_by")),
    (sa.Double(), ("factor",)),
    (sa.LargeBinary(), ("markets", "repeats", "expiries", "awaited")),
)


def upgrade() -> None:
    _widen_deliveries()
    _describe_old_deliveries()
    _keep_every_expiry()
    _create_tables()
    _show_the_state_in_the_view()


def _widen_deliveries() -> None:
    for name, kind, default in (
        ("is_settle", sa.Boolean(), sa.true()),
        ("state", sa.Text(), "accepted"),
    ):
        op.add_column("deliveries", sa.Column(name, kind, nullable=False, server_default=default))
    for kind, names in _OPTIONAL:
        for name in names:
            op.add_column("deliveries", sa.Column(name, kind))
    for name in ("digest", "state", "number", "part_of", "fault"):
        op.create_index(f"ix_deliveries_{name}", "deliveries", [name])


def _describe_old_deliveries() -> None:
    # A file with preliminary and final prices has two rows, which now share a number.
    op.execute(
        "UPDATE deliveries SET price_count = 0, number = coalesce(("
        " SELECT d.id FROM deliveries d WHERE d.id = deliveries.id - 1 AND NOT d.final"
        " AND deliveries.final AND d.digest = deliveries.digest"
        " AND d.source_id = deliveries.source_id AND d.arrived_at = deliveries.arrived_at), id)"
    )
    op.execute(
        "UPDATE deliveries SET price_count = p.n, first_day = p.since, last_day = p.until FROM ("
        " SELECT d.number, count(*) AS n, min(day) AS since, max(day) AS until"
        " FROM prices JOIN deliveries d ON d.id = delivery_id GROUP BY d.number"
        ") p WHERE p.number = deliveries.number"
    )


def _keep_every_expiry() -> None:
    op.execute("CREATE TABLE old_expiries AS SELECT * FROM expiries")
    op.drop_table("expiries")
    op.create_table(
        "expiries",
        *_key("market_id", "contract", "delivery_id"),
        sa.Column("day", sa.Integer(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.execute("INSERT INTO expiries SELECT market_id, contract, 0, day FROM old_expiries")
    op.drop_table("old_expiries")


def _create_tables() -> None:
    op.create_table(
        "delivery_changes",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("delivery_id", sa.Integer(), sa.ForeignKey("deliveries.id"), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("note", sa.Text()),
        sa.Column("cause_id", sa.Integer()),
    )
    op.create_index("ix_delivery_changes_delivery_id", "delivery_changes", ["delivery_id"])
    words = ("symbol", "product_id", "name", "exchange")
    op.create_table(
        "products",
        *_key("market_id", "delivery_id"),
        *(sa.Column(name, sa.Text(), nullable=False) for name in words),
    )


def _show_the_state_in_the_view() -> None:
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    date = "date(p.day * 86400, 'unixepoch')" if is_sqlite else "DATE '1970-01-01' + p.day"
    if is_sqlite:
        op.execute("DROP VIEW price_revisions")
    # Replacing it in place keeps PostgreSQL's grants, and users' own views on it.
    op.execute(
        f"CREATE {'' if is_sqlite else 'OR REPLACE'} VIEW price_revisions AS"
        f" SELECT m.name AS market, p.contract, {date} AS date, p.settle, s.name AS source,"
        " d.file, d.arrived_at, d.final, d.number AS delivery, d.state FROM prices p"
        " JOIN markets m ON m.id = p.market_id JOIN deliveries d ON d.id = p.delivery_id"
        " JOIN sources s ON s.id = d.source_id"
    )


def _key(*names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.Integer(), primary_key=True, autoincrement=False) for name in names]
