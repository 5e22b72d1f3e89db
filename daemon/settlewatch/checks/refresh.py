"""Make the list and the figures follow a check at once, without waiting for a cycle."""

import numpy as np
from sqlalchemy import Connection

from settlewatch.assessment.methods import method_digests
from settlewatch.context import Context
from settlewatch.plan import items
from settlewatch.series.records import after_checks, is_price, known, unpack_window
from settlewatch.store import figures, markets
from settlewatch.store.markets import AnyRow


def put_in_force(context: Context, connection: Connection, check: AnyRow) -> None:
    """Tick the price off the list. Figures follow at once, or are marked for `reassess`."""
    state = "corrected" if check.corrects else "confirmed"
    items.finish(connection, check, state, context.clock())
    if check.corrects or check.settle != check.vendor_settle:
        reopen_from(connection, check.market_id, check.day)
    else:
        _count_confirmation(context, connection, check)


def reopen_from(connection: Connection, market_id: int, day: int) -> None:
    """Mark the figures as out of date. If `reassess` never follows, the next cycle does it."""
    markets.mark_pending(connection, {market_id: day})


def reassess(context: Context, market_id: int) -> None:
    # Imported here because it loads Numba, which a confirmation does not need.
    from settlewatch.assessment.assess import assess_market

    assess_market(context, market_id)


def _count_confirmation(context: Context, connection: Connection, check: AnyRow) -> None:
    """A confirmation changes no price, so the stored sensitivities still hold."""
    (market,) = markets.markets_by_id(connection, [check.market_id])
    if market.method != method_digests(context).of(market):
        # They were made under other settings, which only the daemon may still have.
        reopen_from(connection, market.id, check.day)
        return
    markets.raise_revision(connection, market.id)
    method = context.settings.method(market.key)
    ids = markets.series_of(connection, [check.market_id])["id"].astype(np.int64)
    for series_id, data in figures.read_windows(connection, ids).items():
        window = unpack_window(data).copy()
        is_it = is_price(window, check.contract, check.day) & (window["settle"] == check.settle)
        if is_it.any():
            window["verified"] |= is_it
            left = {
                name: known(value[0]) for name, value in after_checks(window, method.threat).items()
            }
            figures.update_residual(connection, series_id, window.tobytes(), left)
