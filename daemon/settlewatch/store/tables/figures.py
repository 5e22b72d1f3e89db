"""Markets, their series, and what has been worked out from their prices."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    Index,
    Integer,
    Table,
    Text,
    UniqueConstraint,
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

_STAMPS = ("assessed_revision", "published")


def _figures() -> list[Column[Any]]:
    return [
        *required(Integer, "contract", "status"),
        *optional(Integer, "filled_changes", "best_day", "best_contract", "fixed_best_day"),
        *optional(Integer, "spike_open"),
        *optional(Double, "mean_move", "rms_change", "attack_size", "loss", "window_loss"),
        *optional(Double, "loss_after_best", "fixed_loss", "fixed_loss_after_best"),
        *optional(Double, "spike_baseline"),
    ]


markets = Table(
    "markets",
    metadata,
    id_column(),
    Column("key", Text, nullable=False, unique=True),  # the case-folded name
    *required(Text, "name"),
    *required(BigInteger, "revision"),  # raised with every change to its prices or checks
    *required(BigInteger, "price_count"),
    *optional(Integer, "last_day"),
    *optional(Integer, "pending_from"),  # the first day whose figures are out of date
    *optional(Text, "method", "error"),  # a digest of the settings behind its figures
    # The revision that its figures are of, and the store's version when they were written.
    *(Column(name, BigInteger, nullable=False, server_default="0") for name in _STAMPS),
    *optional(Integer, "assessed_last_day"),
    *optional(Integer, "repriced_from"),  # of those days, the first on which a value changed
    *optional(Integer, "figures_from"),  # a slow model leaves earlier dates without figures
    *optional(Text, "fit_error"),  # why its newest window has no figures
)

series = Table(
    "series",
    metadata,
    id_column(),
    refers("market_id", "markets"),
    *required(Integer, "follows"),  # a contract, or -1 for whichever is in front
    UniqueConstraint("market_id", "follows"),
)

assessments = Table(
    "assessments",
    metadata,
    *key_columns("period", "series_id", "day"),
    *_figures(),
    sqlite_with_rowid=False,
)

# Each watched series' newest assessment, with what its checks leave.
latest = Table(
    "latest",
    metadata,
    *key_columns("series_id"),
    *required(Integer, "day"),
    *_figures(),
    *optional(Double, "settle", "residual_loss"),
    *optional(Double, "unit_move"),  # the forecast move that a loss of 1 stands for
    *optional(Integer, "source_id", "expiry", "first_day", "next_day", "next_contract"),
    *optional(Integer, "next_is_doubtful"),
    *optional(Double, "residual_after_best"),
)

episodes = Table(
    "episodes",
    metadata,
    id_column(),
    *required(Text, "kind"),
    refers("series_id", "series", nullable=True),  # null for the limit on the total
    *required(Integer, "opened"),
    *optional(Integer, "closed"),
    *optional(Moment, "retracted_at", "alert_until"),
    Index(None, "series_id", "opened"),
    Index(None, "closed"),
    Index(None, "alert_until"),
)
