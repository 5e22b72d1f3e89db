"""What the desk holds, and what its positions, settings and totals were in the past."""

from sqlalchemy import JSON, Column, Double, Integer, Table, Text

from settlewatch.store.tables.columns import (
    Moment,
    id_column,
    key_columns,
    metadata,
    optional,
    refers,
    required,
)

# The last good reading of the positions and point-value files.
holding_files = Table(
    "holding_files",
    metadata,
    Column("setting", Text, primary_key=True),
    *optional(Text, "digest", "holdings", "error"),
)

settings_versions = Table(
    "settings_versions",
    metadata,
    id_column(),
    Column("at", Moment, nullable=False, index=True),
    *required(JSON, "settings", "sources"),  # neither holds a secret
)

position_versions = Table(
    "position_versions",
    metadata,
    id_column(),
    Column("at", Moment, nullable=False, index=True),
    *required(Text, "digest", "unit"),
)

# A row is part of every version from `first_version` up to, but not including, `end_version`.
positions = Table(
    "positions",
    metadata,
    id_column(),
    *required(Text, "market_key"),  # not an id, since a market may be held before it has prices
    *required(Integer, "contract", "first_version"),
    *required(Double, "lots"),
    *optional(Double, "point_money"),
    Column("end_version", Integer, index=True),
)

# How each working day stood when its list was signed, or else at its last cycle.
day_totals = Table(
    "day_totals",
    metadata,
    *key_columns("day"),
    *required(Moment, "at"),
    *required(Integer, "position_version", "trade_day", "left_out"),
    *optional(Double, "exposure", "residual_exposure"),
    *required(JSON, "fronts"),
)

late_spells = Table(
    "late_spells",
    metadata,
    id_column(),
    refers("market_id", "markets"),
    *required(Integer, "last_day"),  # the newest trade date that the market had
    *required(Moment, "noticed_at"),
    Column("ended_at", Moment, index=True),
)
