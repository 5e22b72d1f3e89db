"""Read the prices in force of some markets as a panel."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from settlewatch.columns import Codes
from settlewatch.contracts import contract_code
from settlewatch.days import LAST_DAY, to_day
from settlewatch.prices.in_force import InForce, Prices, prices_in_force
from settlewatch.prices.keys import contract_keys, look_up
from settlewatch.series.panel import DISPUTE, UNKNOWN_EXPIRY, Panel
from settlewatch.settings.schema import Settings
from settlewatch.store import prices
from settlewatch.store.markets import Market


def read_panel(
    connection: Connection,
    settings: Settings,
    markets: Sequence[Market],
    from_days: Mapping[int, int],
    until: int = LAST_DAY,
) -> Panel:
    """The markets are in order of their ids. One that `from_days` leaves out gets no rows."""
    # Corrections alone do not make a market, once all its deliveries are rejected.
    read = [market for market in markets if market.id in from_days and market.last_day is not None]
    found = prices_in_force(connection, settings, {m.id: from_days[m.id] for m in read}, until)
    rows = found.prices
    return Panel(
        offsets=np.append(rows.market.searchsorted([m.id for m in markets]), len(rows)),
        day=rows.day,
        contract=rows.contract,
        settle=rows.settle,
        expiry=_expiries(connection, settings, read, rows),
        source=rows.vendor.astype(np.int16),
        checked=rows.checked,
        verified=rows.verified,
        seconded=rows.seconded,
        disputes=_disputes_by_row(found),
    )


def _disputes_by_row(found: InForce) -> NDArray[np.void]:
    disputes = found.disputes[np.lexsort((found.disputes.kind, found.disputes.key))]
    placed = np.empty(len(disputes), DISPUTE)
    placed["row"] = found.prices.key.searchsorted(disputes.key)
    placed["kind"], placed["value"] = disputes.kind, disputes.value
    placed["source"] = disputes.source
    return placed


def _expiries(
    connection: Connection, settings: Settings, markets: Sequence[Market], rows: Prices
) -> Codes:
    """Each row's expiry. The settings overrule the feed."""
    given = prices.expiries_in_force(connection, [market.id for market in markets])
    stored = zip(given.market_id.tolist(), given.contract.tolist(), given.day.tolist(), strict=True)
    named = settings.named_markets
    known = {(market, code): day for market, code, day in stored} | {
        (market.id, contract_code(label)): to_day(day)
        for market in markets
        if market.key in named
        for label, day in named[market.key].expiries.items()
    }
    if not known:
        return np.full(len(rows), UNKNOWN_EXPIRY, np.int32)
    keys, days = contract_keys(*np.array(list(known)).T), np.array(list(known.values()))
    wanted = contract_keys(rows.market, rows.contract)
    return np.asarray(look_up(keys, days, wanted, UNKNOWN_EXPIRY), np.int32)
