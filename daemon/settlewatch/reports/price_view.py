"""All that a price's page shows. Nothing here writes."""

from dataclasses import dataclass
from datetime import date

import numpy as np
from sqlalchemy import Connection

from settlewatch.assessment.newest import newest_windows
from settlewatch.checks.audit import AuditRow, DateRange, audit_rows
from settlewatch.checks.record import vendor_quote
from settlewatch.checks.sentences import overtaken_sentence
from settlewatch.checks.verification import is_gap
from settlewatch.context import Context
from settlewatch.contracts import NO_CONTRACT, contract_code, contract_label, series_name
from settlewatch.days import to_day
from settlewatch.errors import NotFound
from settlewatch.plan import items
from settlewatch.plan.items import PriceRecord
from settlewatch.portfolio.reading import market_watchlist
from settlewatch.prices.in_force import prices_in_force, source_names
from settlewatch.prices.lookup import find_series_market
from settlewatch.prices.quotes import RevisionRow, previous_settle, quotes_on, revision_rows
from settlewatch.reports.daylist import market_items
from settlewatch.reports.item_rows import is_suspect
from settlewatch.store import figures, suspects
from settlewatch.store.checks import PriceKey
from settlewatch.store.markets import Market


@dataclass(frozen=True)
class PriceView:
    market: str
    contract: str | None
    date: date
    key: PriceKey
    record: PriceRecord
    source: str | None
    previous: float | None
    warning: str | None
    """Why it looks wrong, or why a check no longer covers it."""
    contracts: dict[str | None, bool]
    """The market's contracts on this date, and whether each has a price or is missing."""
    revisions: list[RevisionRow]
    trail: list[AuditRow]


def price_view(context: Context, name: str, on: date, contract: str | None) -> PriceView:
    """Look up a price. By default it is the one that the page of the series `name` shows."""
    settings, day = context.settings, to_day(on)
    with context.store.read() as connection:
        market = find_series_market(connection, name)
        contracts = _contracts(context, connection, market, on)
        if contract:
            code = contract_code(contract)
        else:
            code = _series_contract(context, connection, market, name, day, contracts)
        key = PriceKey(market.id, code, day)
        record = items.price_record(connection, settings, key)
        if code not in contracts and not record.checks and not is_gap(connection, key, on):
            raise NotFound(f"{series_name(market.name, code)} has no price on {on}")
        previous = previous_settle(connection, settings, *key)
        source_id, label = record.quote.source_id, contract_label(code)
        source = None if source_id is None else source_names(connection)[source_id]
        warning = _warning(context, connection, key, record)
    revisions = revision_rows(context, market.name, on, on, every=True)
    trail = audit_rows(context, market.name, traded=DateRange(on, on))
    return PriceView(
        market=market.name,
        contract=label,
        date=on,
        key=key,
        record=record,
        source=source,
        previous=previous,
        warning=warning,
        contracts={contract_label(code): has_price for code, has_price in contracts.items()},
        revisions=[row for row in revisions if row["contract"] == label],
        trail=[row for row in trail if row["contract"] == label],
    )


def _contracts(
    context: Context, connection: Connection, market: Market, on: date
) -> dict[int, bool]:
    """A contract is missing if it had a price on the market's previous date, and has none now."""
    day = to_day(on)
    present = quotes_on(connection, context.settings, market.id, day)
    earlier = prices_in_force(connection, context.settings, {market.id: day - 7}, day - 1).prices
    before = earlier.contract[earlier.day == earlier.day.max(initial=0)].tolist()
    gone = (PriceKey(market.id, code, day) for code in before if code not in present)
    missing = [key.contract for key in gone if is_gap(connection, key, on)]
    return {code: code in present for code in sorted([*present, *missing])}


def _series_contract(
    context: Context,
    connection: Connection,
    market: Market,
    name: str,
    day: int,
    contracts: dict[int, bool],
) -> int:
    """Return the contract that the series' page shows for a date, or else the one it had then."""
    watchlist = market_watchlist(context, connection, market.id)
    if not len(watchlist):
        return next(iter(contracts), NO_CONTRACT)
    place = np.array([watchlist.find_one(name)])
    # A window takes its newest contract as far back as that has prices, past the date of the roll.
    shown = [
        code
        for group in newest_windows(context, connection, watchlist, place)
        for code in group.windows.contract[group.windows.day == day].tolist()
    ]
    then = figures.read_as_of(connection, watchlist.ids[place], day).contract.tolist()
    choices = (*sorted(shown, reverse=True), *then, *contracts)
    return next((code for code in choices if code in contracts), NO_CONTRACT)


def _warning(
    context: Context, connection: Connection, key: PriceKey, record: PriceRecord
) -> str | None:
    sentences = []
    if record.is_overtaken:
        sentences.append(overtaken_sentence(record, vendor_quote(context, connection, key).settle))
    for item in market_items(context, connection, key.market_id):
        is_own = (to_day(item["date"]), item["contract"]) == (key.day, contract_label(key.contract))
        if is_own and is_suspect(item):
            sentences.append(item["detail"])
    if not sentences and not record.covering_check:
        own = (*key, record.quote.settle)
        if any(flag[:4] == own for flag in suspects.flagged_now(connection, [key.market_id])):
            return "It is flagged as suspect, but has no item of its own on the list."
    return " ".join(sentences) or None
