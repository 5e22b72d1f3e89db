"""What vendors sent."""

from sqlalchemy import (
    Boolean,
    Double,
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
    refers,
    required,
)

deliveries = Table(
    "deliveries",
    metadata,
    id_column(),
    refers("source_id", "sources"),
    *required(Text, "file", "digest"),
    *required(Moment, "arrived_at"),
    *required(Boolean, "final"),
    Index(None, "file"),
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

expiries = Table(
    "expiries",
    metadata,
    *key_columns("market_id", "contract"),
    *required(Integer, "day"),
    sqlite_with_rowid=False,
)
