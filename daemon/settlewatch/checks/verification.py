"""An analyst's request to confirm or correct a price, and which stored price it is about."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from sqlalchemy import Connection

from settlewatch.checks.sentences import NOT_RECORDED
from settlewatch.checks.staleness import Unseen
from settlewatch.context import Context
from settlewatch.contracts import NO_CONTRACT, contract_code, contract_label, series_name
from settlewatch.days import to_day
from settlewatch.errors import Conflict, InvalidInput, NotFound
from settlewatch.feeds.parsing.numbers import parse_price
from settlewatch.plan import items
from settlewatch.prices.quotes import quotes_on
from settlewatch.store import figures, plans, prices
from settlewatch.store.checks import PriceKey
from settlewatch.store.markets import Market
from settlewatch.store.plans import Item
from settlewatch.store.tables.columns import LARGEST_ID


@dataclass(frozen=True)
class Verification:
    """A request to confirm one price or, with `price`, to correct it."""

    market: str
    date: date
    contract: str | None = None
    """By default the one on the list for that date, else the one that the forecast uses."""
    price: float | None = None
    seen: float | Unseen | None = Unseen.PRICE
    """The value that the analyst had in front of them; None for a missing settle."""
    item_id: int | None = None
    """The item of the list that they acted on."""
    insists: bool = False
    """They were told that the correction is far from the current price, and stand by it."""
    last_decision: int | None = None
    """The newest audit entry about the price that they were shown; see `Seen`."""


def typed_price(context: Context, market: str, text: str) -> float:
    """Read a price as a person typed it, in the market's own notation."""
    return parse_price(text, context.settings.market(market.strip().casefold()).fraction)


def chosen_price(
    context: Context, connection: Connection, market: Market, request: Verification
) -> PriceKey:
    """Find the price that a request means. It must exist, or be a gap that can be filled."""
    day = to_day(request.date)
    quotes = quotes_on(connection, context.settings, market.id, day)
    listed = plans.current_items(connection, market.id, day)
    if request.item_id is not None:
        contract = _listed_item(connection, market, request).contract
    elif request.contract is not None:
        contract = contract_code(request.contract)
    else:
        states = items.states_of(connection, context.settings, listed)
        waiting = sorted({item.contract for item in listed if states[item.id].is_waiting})
        require_one_contract([contract_label(code) for code in waiting], request.date)
        contract = next(
            iter(waiting or _in_use(context, connection, market, day) or quotes), NO_CONTRACT
        )
    key = PriceKey(market.id, contract, day)
    if contract in quotes or any(item.contract == contract for item in listed):
        return key
    # A missing settle can be supplied, but a mistyped date must not add a day to the history.
    if request.price is not None and is_gap(connection, key, request.date):
        return key
    others = ", ".join(contract_label(code) or "no contract" for code in list(quotes)[:12])
    name = series_name(market.name, contract)
    raise NotFound(
        f"{name} has no price on {request.date}" + (f"; there is {others}" if others else "")
    )


def is_gap(connection: Connection, key: PriceKey, on: date) -> bool:
    """Tell whether a price that no source has delivered could be due: a past weekday's."""
    return (
        prices.previous_day(connection, *key) is not None
        and on.weekday() < 5
        and key.day <= (figures.newest_day(connection) or key.day)
    )


def require_item(connection: Connection, item_id: int) -> Item:
    item = plans.find_item(connection, item_id) if 0 < item_id <= LARGEST_ID else None
    if item is None:
        raise Conflict(f"This item has left the list since you loaded it. {NOT_RECORDED}")
    return item


def require_one_contract(labels: Sequence[str | None], day: date) -> None:
    """Refuse a market and a date that could mean several items, whose contracts are `labels`."""
    if len(labels) > 1:
        choices = " and ".join(map(str, labels))
        raise InvalidInput(f"{choices} are both on the list for {day}: name the contract")


def _in_use(context: Context, connection: Connection, market: Market, day: int) -> list[int]:
    from settlewatch.assessment.newest import contracts_in_use  # which loads Numba

    return contracts_in_use(context, connection, market.id, day)


def _listed_item(connection: Connection, market: Market, request: Verification) -> Item:
    item = require_item(connection, request.item_id or 0)
    is_other = request.contract is not None and contract_code(request.contract) != item.contract
    if is_other or (item.market_id, item.day) != (market.id, to_day(request.date)):
        raise InvalidInput("the item is about another price")
    return item
