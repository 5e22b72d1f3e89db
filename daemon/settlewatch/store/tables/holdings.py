"""What the desk holds."""

from sqlalchemy import (
    Column,
    Table,
    Text,
)

from settlewatch.store.tables.columns import metadata, optional

# The last good reading of the positions and point-value files.
holding_files = Table(
    "holding_files",
    metadata,
    Column("setting", Text, primary_key=True),
    *optional(Text, "digest", "holdings", "error"),
)
