"""The tables of analysts' checks and of the audit trail."""

from sqlalchemy import (
    Boolean,
    Double,
    Index,
    Integer,
    Table,
    Text,
)

from settlewatch.store.tables.columns import Moment, id_column, metadata, optional, refers, required

checks = Table(
    "checks",
    metadata,
    id_column(),
    refers("market_id", "markets"),
    *required(Integer, "contract", "day"),
    # The value that the analyst vouches for, and the vendor's at that time. Null: there is none.
    *optional(Double, "settle", "vendor_settle"),
    *required(Boolean, "corrects"),
    *required(Text, "state", "made_by"),  # active, proposed, rejected or withdrawn
    *required(Moment, "made_at"),
    *optional(Text, "note"),
    refers("source_id", "sources", nullable=True),
    refers("item_id", "plan_items", nullable=True),
    Index(None, "market_id", "day"),
    Index(None, "state"),
    Index(None, "item_id"),
)

# Append-only, and triggers keep it so.
audit = Table(
    "audit",
    metadata,
    id_column(),
    *required(Moment, "at"),
    *required(Text, "actor", "action"),
    refers("market_id", "markets", nullable=True),
    *optional(Integer, "contract", "day"),
    *optional(Double, "old_value", "new_value"),
    *optional(Text, "note"),
    refers("check_id", "checks", nullable=True),
    Index("ix_audit_price", "market_id", "day"),
    Index(None, "check_id"),
    Index(None, "at"),
)
