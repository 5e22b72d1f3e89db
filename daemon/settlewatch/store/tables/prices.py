"""What sources sent, and what became of it."""

from sqlalchemy import Boolean, Column, Double, Index, Integer, LargeBinary, Table, Text, true

from settlewatch.store.tables.columns import (
    Moment,
    id_column,
    key_columns,
    metadata,
    optional,
    refers,
    required,
)

# A row is the origin of the prices of one delivery that share `final` and `is_settle`. Users know a
# delivery by `number`, the id of its first origin, which also holds what concerns them all.
deliveries = Table(
    "deliveries",
    metadata,
    id_column(),
    refers("source_id", "sources"),
    *required(Text, "file", "digest"),
    *required(Moment, "arrived_at"),
    *required(Boolean, "final"),
    Column("is_settle", Boolean, nullable=False, server_default=true()),
    Column("state", Text, nullable=False, server_default="accepted"),
    *optional(Integer, "number", "price_count", "first_day", "last_day"),
    *optional(Integer, "part_of"),  # the delivery that has the rest of the same file
    *optional(Text, "fault", "reason", "proposed_state", "proposed_by"),
    *optional(Double, "factor"),  # by which a wrong unit is off
    # Packed lists of integers, null where an older release stored the delivery. `repeats` has the
    # keys of the prices that it only said again, which are not stored a second time. `awaited`
    # has the markets and days for which a faulty delivery has no replacement yet.
    *optional(LargeBinary, "markets", "repeats", "expiries", "awaited"),
    Index(None, "file"),
    Index(None, "digest"),
    Index(None, "state"),
    Index(None, "number"),
    Index(None, "part_of"),
    Index(None, "fault"),
)

# Every change of a delivery's state. A delivery with no row here has always been accepted.
delivery_changes = Table(
    "delivery_changes",
    metadata,
    id_column(),
    refers("delivery_id", "deliveries"),
    *required(Moment, "at"),
    *required(Text, "state", "actor"),
    *optional(Text, "note"),
    *optional(Integer, "cause_id"),  # another delivery whose arrival or rejection brought it about
    Index(None, "delivery_id"),
)

# Append-only. The large tables have no foreign keys, which would triple the time of a load.
# See `periods` for the first column of their keys.
prices = Table(
    "prices",
    metadata,
    *key_columns("period", "market_id", "day", "contract", "delivery_id"),
    *required(Double, "settle"),
    sqlite_with_rowid=False,
)

# The newest accepted delivery's word counts. Delivery 0 stands for those of older releases.
expiries = Table(
    "expiries",
    metadata,
    *key_columns("market_id", "contract", "delivery_id"),
    *required(Integer, "day"),
    sqlite_with_rowid=False,
)

# What a source's files say that a market is, each time that the wording changes.
products = Table(
    "products",
    metadata,
    *key_columns("market_id", "delivery_id"),
    *required(Text, "symbol", "product_id", "name", "exchange"),
)
