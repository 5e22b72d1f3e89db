"""The schema. Trade dates are days since 1970 and contracts are the codes of `contracts`."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)

LARGEST_ID = 2**31 - 1


class Moment(TypeDecorator[datetime]):
    """A point in time. SQLite drops offsets, so all are written and read as UTC."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
    }
)


def _id() -> Column[int]:
    return Column("id", Integer, primary_key=True)


def _key(*names: str) -> list[Column[int]]:
    return [Column(name, Integer, primary_key=True, autoincrement=False) for name in names]


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind) for name in names]


def _refers(name: str, table: str, nullable: bool = False) -> Column[int]:
    return Column(name, Integer, ForeignKey(f"{table}.id"), nullable=nullable)


def _figures() -> list[Column[Any]]:
    return [
        *_required(Integer, "contract", "status"),
        *_optional(Integer, "filled_changes", "best_day", "best_contract", "fixed_best_day"),
        *_optional(Integer, "spike_open"),
        *_optional(Double, "mean_move", "rms_change", "attack_size", "loss", "window_loss"),
        *_optional(Double, "loss_after_best", "fixed_loss", "fixed_loss_after_best"),
        *_optional(Double, "spike_baseline"),
    ]


# One row. Writers raise `version` when they change what readers show.
store_state = Table(
    "store_state",
    metadata,
    *_key("id"),
    *_required(LargeBinary, "secret"),
    *_required(BigInteger, "version"),
)

markets = Table(
    "markets",
    metadata,
    _id(),
    Column("key", Text, nullable=False, unique=True),  # the case-folded name
    *_required(Text, "name"),
    *_required(BigInteger, "revision"),  # raised with every change to its prices or checks
    *_required(BigInteger, "price_count"),
    *_optional(Integer, "last_day"),
    *_optional(Integer, "pending_from"),  # the first day whose figures are out of date
    *_optional(Text, "method", "error"),  # a digest of the settings behind its figures
)

sources = Table(
    "sources",
    metadata,
    _id(),
    Column("name", Text, nullable=False, unique=True),
    *_optional(Moment, "polled_at", "succeeded_at"),
    *_optional(Double, "seconds"),
    *_optional(Text, "error"),
)

# What each source has offered, so that an unchanged or refused file is not read again.
source_files = Table(
    "source_files",
    metadata,
    Column("source_id", Integer, ForeignKey("sources.id"), primary_key=True),
    Column("key", Text, primary_key=True),
    *_required(Text, "fingerprint"),
    *_optional(Text, "error"),
)

deliveries = Table(
    "deliveries",
    metadata,
    _id(),
    _refers("source_id", "sources"),
    *_required(Text, "file", "digest"),
    *_required(Moment, "arrived_at"),
    *_required(Boolean, "final"),
    Index(None, "file"),
)

# Append-only. The large tables have no foreign keys, which would triple the time of a load.
# See `periods` for the first column of their keys.
prices = Table(
    "prices",
    metadata,
    *_key("period", "market_id", "day", "contract", "delivery_id"),
    *_required(Double, "settle"),
    sqlite_with_rowid=False,
)

expiries = Table(
    "expiries",
    metadata,
    *_key("market_id", "contract"),
    *_required(Integer, "day"),
    sqlite_with_rowid=False,
)

series = Table(
    "series",
    metadata,
    _id(),
    _refers("market_id", "markets"),
    *_required(Integer, "follows"),  # a contract, or -1 for whichever is in front
    UniqueConstraint("market_id", "follows"),
)

assessments = Table(
    "assessments",
    metadata,
    *_key("period", "series_id", "day"),
    *_figures(),
    sqlite_with_rowid=False,
)

# Each watched series' newest assessment, with what its checks leave. Derived, like the next four.
latest = Table(
    "latest",
    metadata,
    *_key("series_id"),
    *_required(Integer, "day"),
    *_figures(),
    *_optional(Double, "settle", "residual_loss"),
    *_optional(Double, "unit_move"),  # the forecast move that a loss of 1 stands for
    *_optional(Integer, "source_id", "expiry"),
)

windows = Table("windows", metadata, *_key("series_id"), *_required(LargeBinary, "data"))

# The recent past of a market in two pieces, so that a new day need not read it row by row.
tails = Table(
    "tails",
    metadata,
    *_key("market_id"),
    *_required(Integer, "through"),
    *_required(LargeBinary, "prices", "disputes", "spike_inputs", "dormant"),
)

tips = Table(
    "tips",
    metadata,
    *_key("market_id"),
    *_required(LargeBinary, "prices", "disputes", "spike_inputs"),
)

candidates = Table("candidates", metadata, *_key("series_id"), *_required(LargeBinary, "data"))

episodes = Table(
    "episodes",
    metadata,
    _id(),
    *_required(Text, "kind"),
    _refers("series_id", "series", nullable=True),  # null for the limit on the total
    *_required(Integer, "opened"),
    *_optional(Integer, "closed"),
    *_optional(Moment, "retracted_at", "alert_until"),
    Index(None, "series_id", "opened"),
    Index(None, "closed"),
    Index(None, "alert_until"),
)

plans = Table(
    "plans",
    metadata,
    *_key("day"),
    *_required(Moment, "issued_at"),
    *_required(Integer, "budget", "overflow", "last_delivery"),
    *_required(BigInteger, "version"),  # of the store, when the list was last brought up to date
    *_required(Text, "unit", "settings", "holdings", "band"),
    *_optional(Text, "signed_by"),
    *_optional(Moment, "signed_at"),
)

plan_items = Table(
    "plan_items",
    metadata,
    _id(),
    Column("plan_day", Integer, ForeignKey("plans.day"), nullable=False, index=True),
    _refers("series_id", "series"),
    _refers("market_id", "markets"),
    *_required(Integer, "rank", "contract", "day", "first_listed"),
    *_required(Text, "reason", "detail", "state"),
    *_optional(Double, "settle", "previous_settle", "second_settle", "expected"),
    *_optional(Double, "stake", "removes", "probability", "exposure", "residual_exposure"),
    *_optional(Text, "fault", "source", "second_source", "done_by", "approved_by", "note"),
    *_optional(Moment, "done_at"),
    Index(None, "market_id", "day"),
    sqlite_autoincrement=True,  # a page may still hold the id of an item that has gone
)

checks = Table(
    "checks",
    metadata,
    _id(),
    _refers("market_id", "markets"),
    *_required(Integer, "contract", "day"),
    # The value that the analyst vouches for, and the vendor's at that time. Null: there is none.
    *_optional(Double, "settle", "vendor_settle"),
    *_required(Boolean, "corrects"),
    *_required(Text, "state", "made_by"),  # active, proposed, rejected or withdrawn
    *_required(Moment, "made_at"),
    *_optional(Text, "note"),
    _refers("source_id", "sources", nullable=True),
    _refers("item_id", "plan_items", nullable=True),
    Index(None, "market_id", "day"),
    Index(None, "state"),
    Index(None, "item_id"),
)

# Append-only, and triggers keep it so.
audit = Table(
    "audit",
    metadata,
    _id(),
    *_required(Moment, "at"),
    *_required(Text, "actor", "action"),
    _refers("market_id", "markets", nullable=True),
    *_optional(Integer, "contract", "day"),
    *_optional(Double, "old_value", "new_value"),
    *_optional(Text, "note"),
    _refers("check_id", "checks", nullable=True),
    Index(None, "market_id"),
)

tokens = Table(
    "tokens",
    metadata,
    _id(),
    Column("digest", Text, nullable=False, unique=True),
    *_required(Text, "name", "role"),
    *_required(Moment, "created_at"),
    *_optional(Moment, "revoked_at"),
)

# The last good reading of the positions and point-value files.
holding_files = Table(
    "holding_files",
    metadata,
    Column("setting", Text, primary_key=True),
    *_optional(Text, "digest", "holdings", "error"),
)

cycles = Table(
    "cycles",
    metadata,
    _id(),
    *_required(Moment, "started_at"),
    *_required(Double, "seconds"),
    *_required(Integer, "prices", "windows"),
    *_required(Text, "stages"),
    *_optional(Text, "error"),
)
