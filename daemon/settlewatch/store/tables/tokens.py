"""Who may use the page and the API."""

from sqlalchemy import (
    Column,
    Table,
    Text,
)

from settlewatch.store.tables.columns import Moment, id_column, metadata, optional, required

tokens = Table(
    "tokens",
    metadata,
    id_column(),
    Column("digest", Text, nullable=False, unique=True),
    *required(Text, "name", "role"),
    *required(Moment, "created_at"),
    *optional(Moment, "revoked_at", "expires_at"),
)
