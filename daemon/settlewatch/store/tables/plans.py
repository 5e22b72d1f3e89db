"""The daily lists, and the history of flagged prices."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
)

from settlewatch.store.tables.columns import (
    Moment,
    id_column,
    key_columns,
    metadata,
    optional,
    refers,
    required,
)

plans = Table(
    "plans",
    metadata,
    *key_columns("day"),
    *required(Moment, "issued_at"),
    *required(Integer, "budget", "overflow", "last_delivery"),
    *required(BigInteger, "version"),  # of the store, when the list was last brought up to date
    *required(Text, "unit", "settings", "holdings", "band"),
    # The audit trail has replaced these two and `approved_by`, which SQLite 3.34 cannot drop.
    *optional(Text, "signed_by"),
    *optional(Moment, "signed_at"),
    Column("last_rank", Integer, nullable=False, server_default="0"),
)

plan_items = Table(
    "plan_items",
    metadata,
    id_column(),
    Column("plan_day", Integer, ForeignKey("plans.day"), nullable=False, index=True),
    refers("series_id", "series"),
    refers("market_id", "markets"),
    *required(Integer, "rank", "contract", "day", "first_listed"),
    *required(Text, "reason", "detail", "state"),
    *optional(Double, "settle", "previous_settle", "second_settle", "expected"),
    *optional(Double, "stake", "removes", "probability", "exposure", "residual_exposure"),
    *optional(Text, "fault", "source", "second_source", "done_by", "approved_by", "note"),
    *optional(Moment, "done_at"),
    # An item's rank is its number, which stays while people work. Its position orders the list.
    Column("position", Integer, nullable=False, server_default="0"),
    *optional(Double, "chance_wrong", "mark_error", "room"),
    *optional(JSON(none_as_null=True), "witnesses"),
    *optional(Integer, "members"),
    Index(None, "market_id", "day"),
    sqlite_autoincrement=True,  # a page may still hold the id of an item that has gone
)

suspects = Table(
    "suspects",
    metadata,
    id_column(),
    refers("market_id", "markets"),
    *required(Integer, "contract", "day"),
    *optional(Double, "settle"),
    *required(Text, "fault"),
    *required(Boolean, "is_gross"),
    *required(Moment, "raised_at"),
    Column("cleared_at", Moment, index=True),
    *optional(Integer, "cleared_day"),  # its market's newest trade date by then
    Index(None, "market_id", "day"),
)
