"""The schema. Trade dates are days since 1970 and contracts are the codes of `contracts`."""

from settlewatch.store.tables import figures, holdings, state
from settlewatch.store.tables.checks import checks
from settlewatch.store.tables.columns import metadata
from settlewatch.store.tables.plans import plans
from settlewatch.store.tables.prices import prices
from settlewatch.store.tables.tokens import tokens

# With every module imported, `metadata` has every table.
__all__ = [
    "checks",
    "evidence",
    "figures",
    "holdings",
    "metadata",
    "plans",
    "prices",
    "state",
    "tokens",
]
