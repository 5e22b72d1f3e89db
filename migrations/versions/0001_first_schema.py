"""The first schema."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    _create_tables()
    _keep_append_only("prices", "audit")
    _create_readable_view()
    start = sa.text("INSERT INTO store_state VALUES (1, :secret, 0)")
    op.execute(start.bindparams(secret=secrets.token_bytes(32)))


def _keep_append_only(*tables: str) -> None:
    if op.get_bind().dialect.name == "sqlite":
        for table in tables:
            for change in ("update", "delete"):
                op.execute(
                    f"CREATE TRIGGER {table}_no_{change} BEFORE {change} ON {table}"
                    f" BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
                )
        return
    op.execute(
        "CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS"
        " $$ BEGIN RAISE EXCEPTION USING MESSAGE = TG_TABLE_NAME || ' is append-only'; END $$"
    )
    for table in tables:
        op.execute(
            f"CREATE TRIGGER {table}_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {table}"
            " EXECUTE FUNCTION refuse_change()"
        )


def _create_readable_view() -> None:
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    date = "date(p.day * 86400, 'unixepoch')" if is_sqlite else "DATE '1970-01-01' + p.day"
    op.execute(
        f"CREATE VIEW price_revisions AS SELECT m.name AS market, p.contract, {date} AS date,"
        " p.settle, s.name AS source, d.file, d.arrived_at, d.final FROM prices p"
        " JOIN markets m ON m.id = p.market_id JOIN deliveries d ON d.id = p.delivery_id"
        " JOIN sources s ON s.id = d.source_id"
    )


def _create_tables() -> None:
    op.create_table(
        "assessments",
        sa.Column("period", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("series_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("day", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("contract", sa.Integer(), nullable=False),
        sa.Column("status", sa.Integer(), nullable=False),
        sa.Column("filled_changes", sa.Integer()),
        sa.Column("best_day", sa.Integer()),
        sa.Column("best_contract", sa.Integer()),
        sa.Column("fixed_best_day", sa.Integer()),
        sa.Column("spike_open", sa.Integer()),
        sa.Column("mean_move", sa.Double()),
        sa.Column("rms_change", sa.Double()),
        sa.Column("attack_size", sa.Double()),
        sa.Column("loss", sa.Double()),
        sa.Column("window_loss", sa.Double()),
        sa.Column("loss_after_best", sa.Double()),
        sa.Column("fixed_loss", sa.Double()),
        sa.Column("fixed_loss_after_best", sa.Double()),
        sa.Column("spike_baseline", sa.Double()),
        sa.PrimaryKeyConstraint("period", "series_id", "day"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "candidates",
        sa.Column("series_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("series_id"),
    )
    op.create_table(
        "cycles",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("started_at", MOMENT, nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.Column("prices", sa.Integer(), nullable=False),
        sa.Column("windows", sa.Integer(), nullable=False),
        sa.Column("stages", sa.Text(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "expiries",
        sa.Column("market_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("contract", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("day", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("market_id", "contract"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "holding_files",
        sa.Column("setting", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text()),
        sa.Column("holdings", sa.Text()),
        sa.Column("error", sa.Text()),
        sa.PrimaryKeyConstraint("setting"),
    )
    op.create_table(
        "latest",
        sa.Column("series_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("day", sa.Integer(), nullable=False),
        sa.Column("contract", sa.Integer(), nullable=False),
        sa.Column("status", sa.Integer(), nullable=False),
        sa.Column("filled_changes", sa.Integer()),
        sa.Column("best_day", sa.Integer()),
        sa.Column("best_contract", sa.Integer()),
        sa.Column("fixed_best_day", sa.Integer()),
        sa.Column("spike_open", sa.Integer()),
        sa.Column("mean_move", sa.Double()),
        sa.Column("rms_change", sa.Double()),
        sa.Column("attack_size", sa.Double()),
        sa.Column("loss", sa.Double()),
        sa.Column("window_loss", sa.Double()),
        sa.Column("loss_after_best", sa.Double()),
        sa.Column("fixed_loss", sa.Double()),
        sa.Column("fixed_loss_after_best", sa.Double()),
        sa.Column("spike_baseline", sa.Double()),
        sa.Column("settle", sa.Double()),
        sa.Column("residual_loss", sa.Double()),
        sa.Column("unit_move", sa.Double()),
        sa.Column("source_id", sa.Integer()),
        sa.Column("expiry", sa.Integer()),
        sa.PrimaryKeyConstraint("series_id"),
    )
    op.create_table(
        "markets",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("price_count", sa.BigInteger(), nullable=False),
        sa.Column("last_day", sa.Integer()),
        sa.Column("pending_from", sa.Integer()),
        sa.Column("method", sa.Text()),
        sa.Column("error", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("key"),
    )
    op.create_table(
        "plans",
        sa.Column("day", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("issued_at", MOMENT, nullable=False),
        sa.Column("budget", sa.Integer(), nullable=False),
        sa.Column("overflow", sa.Integer(), nullable=False),
        sa.Column("last_delivery", sa.Integer(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("unit", sa.Text(), nullable=False),
        sa.Column("settings", sa.Text(), nullable=False),
        sa.Column("holdings", sa.Text(), nullable=False),
        sa.Column("band", sa.Text(), nullable=False),
        sa.Column("signed_by", sa.Text()),
        sa.Column("signed_at", MOMENT),
        sa.PrimaryKeyConstraint("day"),
    )
    op.create_table(
        "prices",
        sa.Column("period", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("market_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("day", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("contract", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("delivery_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("settle", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("period", "market_id", "day", "contract", "delivery_id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "sources",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("polled_at", MOMENT),
        sa.Column("succeeded_at", MOMENT),
        sa.Column("seconds", sa.Double()),
        sa.Column("error", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
    )
    op.create_table(
        "store_state",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("secret", sa.LargeBinary(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "tails",
        sa.Column("market_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("through", sa.Integer(), nullable=False),
        sa.Column("prices", sa.LargeBinary(), nullable=False),
        sa.Column("disputes", sa.LargeBinary(), nullable=False),
        sa.Column("spike_inputs", sa.LargeBinary(), nullable=False),
        sa.Column("dormant", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("market_id"),
    )
    op.create_table(
        "tips",
        sa.Column("market_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("prices", sa.LargeBinary(), nullable=False),
        sa.Column("disputes", sa.LargeBinary(), nullable=False),
        sa.Column("spike_inputs", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("market_id"),
    )
    op.create_table(
        "tokens",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("revoked_at", MOMENT),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("digest"),
    )
    op.create_table(
        "windows",
        sa.Column("series_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("series_id"),
    )
    op.create_table(
        "deliveries",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("source_id", sa.Integer(), nullable=False),
        sa.Column("file", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("arrived_at", MOMENT, nullable=False),
        sa.Column("final", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["source_id"], ["sources.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_deliveries_file", "deliveries", ["file"])
    op.create_table(
        "series",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("market_id", sa.Integer(), nullable=False),
        sa.Column("follows", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["market_id"], ["markets.id"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("market_id", "follows"),
    )
    op.create_table(
        "source_files",
        sa.Column("source_id", sa.Integer(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.ForeignKeyConstraint(["source_id"], ["sources.id"]),
        sa.PrimaryKeyConstraint("source_id", "key"),
    )
    op.create_table(
        "episodes",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("series_id", sa.Integer()),
        sa.Column("opened", sa.Integer(), nullable=False),
        sa.Column("closed", sa.Integer()),
        sa.Column("retracted_at", MOMENT),
        sa.Column("alert_until", MOMENT),
        sa.ForeignKeyConstraint(["series_id"], ["series.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_episodes_alert_until", "episodes", ["alert_until"])
    op.create_index("ix_episodes_closed", "episodes", ["closed"])
    op.create_index("ix_episodes_series_id", "episodes", ["series_id", "opened"])
    op.create_table(
        "plan_items",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("plan_day", sa.Integer(), nullable=False),
        sa.Column("series_id", sa.Integer(), nullable=False),
        sa.Column("market_id", sa.Integer(), nullable=False),
        sa.Column("rank", sa.Integer(), nullable=False),
        sa.Column("contract", sa.Integer(), nullable=False),
        sa.Column("day", sa.Integer(), nullable=False),
        sa.Column("first_listed", sa.Integer(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("settle", sa.Double()),
        sa.Column("previous_settle", sa.Double()),
        sa.Column("second_settle", sa.Double()),
        sa.Column("expected", sa.Double()),
        sa.Column("stake", sa.Double()),
        sa.Column("removes", sa.Double()),
        sa.Column("probability", sa.Double()),
        sa.Column("exposure", sa.Double()),
        sa.Column("residual_exposure", sa.Double()),
        sa.Column("fault", sa.Text()),
        sa.Column("source", sa.Text()),
        sa.Column("second_source", sa.Text()),
        sa.Column("done_by", sa.Text()),
        sa.Column("approved_by", sa.Text()),
        sa.Column("note", sa.Text()),
        sa.Column("done_at", MOMENT),
        sa.ForeignKeyConstraint(["market_id"], ["markets.id"]),
        sa.ForeignKeyConstraint(["plan_day"], ["plans.day"]),
        sa.ForeignKeyConstraint(["series_id"], ["series.id"]),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_plan_items_market_id", "plan_items", ["market_id", "day"])
    op.create_index("ix_plan_items_plan_day", "plan_items", ["plan_day"])
    op.create_table(
        "checks",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("market_id", sa.Integer(), nullable=False),
        sa.Column("contract", sa.Integer(), nullable=False),
        sa.Column("day", sa.Integer(), nullable=False),
        sa.Column("settle", sa.Double()),
        sa.Column("vendor_settle", sa.Double()),
        sa.Column("corrects", sa.Boolean(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("made_by", sa.Text(), nullable=False),
        sa.Column("made_at", MOMENT, nullable=False),
        sa.Column("note", sa.Text()),
        sa.Column("source_id", sa.Integer()),
        sa.Column("item_id", sa.Integer()),
        sa.ForeignKeyConstraint(["item_id"], ["plan_items.id"]),
        sa.ForeignKeyConstraint(["market_id"], ["markets.id"]),
        sa.ForeignKeyConstraint(["source_id"], ["sources.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_checks_item_id", "checks", ["item_id"])
    op.create_index("ix_checks_market_id", "checks", ["market_id", "day"])
    op.create_index("ix_checks_state", "checks", ["state"])
    op.create_table(
        "audit",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("at", MOMENT, nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("market_id", sa.Integer()),
        sa.Column("contract", sa.Integer()),
        sa.Column("day", sa.Integer()),
        sa.Column("old_value", sa.Double()),
        sa.Column("new_value", sa.Double()),
        sa.Column("note", sa.Text()),
        sa.Column("check_id", sa.Integer()),
        sa.ForeignKeyConstraint(["check_id"], ["checks.id"]),
        sa.ForeignKeyConstraint(["market_id"], ["markets.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_audit_market_id", "audit", ["market_id"])
