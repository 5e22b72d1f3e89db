"""An analyst's word on a price, and which stored price it is about."""

import math
from dataclasses import dataclass
from datetime import date
from enum import Enum
from itertools import chain

from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.contracts import NO_CONTRACT, contract_code, contract_label, series_name
from settlewatch.days import to_day
from settlewatch.errors import InvalidInput, NotFound
from settlewatch.plan import items
from settlewatch.prices.quotes import Quote, quotes_on
from settlewatch.series.records import unpack_window
from settlewatch.store import figures, prices
from settlewatch.store.markets import AnyRow, Market


class Unseen(Enum):
    PRICE = "The user was not shown the price."


@dataclass(frozen=True)
class Verification:
    """An analyst's word on one price: a confirmation, or with `price` a correction."""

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


def chosen_quote(
    context: Context, connection: Connection, market: Market, word: Verification
) -> Quote:
    day = to_day(word.date)
    quotes = quotes_on(connection, context.settings, market.id, day)
    listed = {item.contract for item in items.on_current_list(connection, market.id, day)}
    if word.item_id is not None:
        contract = _listed_item(connection, market, word).contract
    elif word.contract is not None:
        contract = contract_code(word.contract)
    else:
        items.require_one_contract([contract_label(code) for code in sorted(listed)], word.date)
        contract = next(iter(listed or _in_use(connection, market, day) or quotes), NO_CONTRACT)
    if contract in quotes:
        return quotes[contract]
    # A missing settle can be supplied, but a mistyped date must not add a day to the history.
    is_gap = (
        prices.previous_day(connection, market.id, contract, day) is not None
        and word.date.weekday() < 5
        and day <= (figures.newest_day(connection) or day)
    )
    if contract in listed or (is_gap and word.price is not None):
        return Quote(contract)
    others = ", ".join(contract_label(code) or "no contract" for code in list(quotes)[:12])
    name = series_name(market.name, contract)
    raise NotFound(
        f"{name} has no price on {word.date}" + (f"; there is {others}" if others else "")
    )


def _in_use(connection: Connection, market: Market, day: int) -> list[int]:
    """The contracts whose price of this day is in a window, with any best check first."""
    newest = figures.read_latest(connection, [market.id])
    newest = newest[newest["day"] == newest["day"].max(initial=-math.inf)]
    windows = figures.read_windows(connection, newest["series_id"].astype(int)).values()
    used = [w["contract"][w["day"] == day].tolist() for w in map(unpack_window, windows)]
    best: list[int] = newest["best_contract"][newest["best_day"] == day].astype(int).tolist()
    return best * (len(newest) == 1) + sorted(chain(*used))


def _listed_item(connection: Connection, market: Market, word: Verification) -> AnyRow:
    item = items.require_item(connection, word.item_id or 0)
    is_other = word.contract is not None and contract_code(word.contract) != item.contract
    if is_other or (item.market_id, item.day) != (market.id, to_day(word.date)):
        raise InvalidInput("the item is about another price")
    return item
