"""The schema. Trade dates are days since 1970 and contracts are the codes of `contracts`."""

from settlewatch.store.tables import (
    checks,
    evidence,
    figures,
    holdings,
    plans,
    prices,
    state,
    tokens,
)
from settlewatch.store.tables.columns import metadata

# With every module imported, `metadata` has every table.
__all__ = [
    "checks", "evidence", "figures", "holdings", "metadata", "plans", "prices", "state", "tokens",
]  # fmt: skip
