"""Make the figures follow a check at once, without waiting for a cycle."""

from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.store import markets


def reopen_from(connection: Connection, market_id: int, day: int, *, repriced: bool = True) -> None:
    """Mark the figures as out of date. If `reassess` never follows, the next cycle does it."""
    markets.mark_pending(connection, {market_id: day}, repriced=repriced)


def reassess(context: Context, market_id: int) -> None:
    # Imported here because it loads Numba, which a refused check need not wait for.
    from settlewatch.assessment.assess import assess_market

    assess_market(context, market_id)
