"""The store's own state, and the record of cycles and polls."""

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    ForeignKey,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from settlewatch.store.tables.columns import (
    Moment,
    id_column,
    key_columns,
    metadata,
    optional,
    required,
)

# One row. Writers raise `version` when they change what readers show.
store_state = Table(
    "store_state",
    metadata,
    *key_columns("id"),
    *required(LargeBinary, "secret"),
    *required(BigInteger, "version"),
)

sources = Table(
    "sources",
    metadata,
    id_column(),
    Column("name", Text, nullable=False, unique=True),
    *optional(Moment, "polled_at", "succeeded_at"),
    *optional(Double, "seconds"),
    *optional(Text, "error"),
    *optional(Moment, "polling_since"),
)

# What each source has offered, so that an unchanged or refused file is not read again.
source_files = Table(
    "source_files",
    metadata,
    Column("source_id", Integer, ForeignKey("sources.id"), primary_key=True),
    Column("key", Text, primary_key=True),
    *required(Text, "fingerprint"),
    *optional(Text, "error"),
)

cycles = Table(
    "cycles",
    metadata,
    id_column(),
    *required(Moment, "started_at"),
    *required(Double, "seconds"),
    *required(Integer, "prices", "windows"),
    *required(Text, "stages"),
    *optional(Text, "error"),
)
