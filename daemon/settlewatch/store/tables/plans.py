"""The daily lists."""

from sqlalchemy import (
    BigInteger,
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
    *optional(Text, "signed_by"),
    *optional(Moment, "signed_at"),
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
    Index(None, "market_id", "day"),
    sqlite_autoincrement=True,  # a page may still hold the id of an item that has gone
)
