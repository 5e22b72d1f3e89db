"""The trouble that can be left open when every item of the list is done."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.contracts import contract_label, series_name
from settlewatch.days import to_date
from settlewatch.plan import items
from settlewatch.plan.items import ItemState
from settlewatch.store import plans, suspects
from settlewatch.store.checks import PriceKey
from settlewatch.store.deliveries import Delivery, undecided_deliveries
from settlewatch.store.suspects import FlaggedPrice
from settlewatch.wording import counted, first_few

_NAMED = 3
# After a bad file every market may be flagged, and a page must not read all their prices.
_MOST_LOOKED_UP = 200


@dataclass(frozen=True)
class GrossFault:
    """A price in force that is almost surely wrong, but is not on the list."""

    market: str
    contract: str | None
    date: date
    name: str
    detail: str


@dataclass(frozen=True)
class OpenMatters:
    """What an analyst must know of before signing the list off."""

    deliveries: list[Delivery]
    """Those that are held, and those that are in force but questioned."""
    gross: list[GrossFault]
    """The first few."""
    gross_count: int

    @property
    def summary(self) -> str:
        """A phrase for each kind of trouble, or nothing if there is none."""
        phrases = []
        if self.deliveries:
            files = first_few([f"{each.file} from {each.source}" for each in self.deliveries])
            noun = "delivery" if len(self.deliveries) == 1 else "deliveries"
            phrases.append(f"{len(self.deliveries):,} {noun} to accept or reject ({files})")
        if self.gross:
            names = ", ".join(fault.name for fault in self.gross)
            names += ", …" * (self.gross_count > len(self.gross))
            phrases.append(f"{counted(self.gross_count, 'gross fault')} not on the list ({names})")
        return "; ".join(phrases)


def find_open_matters(
    context: Context, connection: Connection, listed: Collection[ItemState]
) -> OpenMatters:
    """Find what is open beside the current list, whose items are `listed`."""
    flags = _unlisted_gross_flags(context, connection, listed)
    gross = [_described(connection, flag) for flag in flags[:_NAMED]]
    return OpenMatters(undecided_deliveries(connection), gross, len(flags))


def _unlisted_gross_flags(
    context: Context, connection: Connection, listed: Collection[ItemState]
) -> list[FlaggedPrice]:
    on_list = {items.key_of(each.item) for each in listed}
    # One item can stand for many prices, but only until it is done.
    folded = {
        (each.item.day, each.item.fault)
        for each in listed
        if each.state == items.OPEN and (each.item.members or 1) > 1
    }
    flags = {
        key: flag
        for flag in suspects.flagged_now(connection, gross_only=True)
        if (key := PriceKey(flag.market_id, flag.contract, flag.day)) not in on_list
        and (flag.day, flag.fault) not in folded
    }
    # Flags date from the last cycle, and an analyst may have been quicker than the next.
    first = set(list(flags)[:_MOST_LOOKED_UP])
    for key, price in items.price_records(connection, context.settings, first).items():
        if price.covering_check or price.quote.settle != flags[key].settle:
            del flags[key]
    return list(flags.values())


def _described(connection: Connection, flag: FlaggedPrice) -> GrossFault:
    listed = plans.current_items(connection, flag.market_id, flag.day)
    details = (item.detail for item in listed if item.contract == flag.contract)
    on = to_date(flag.day)
    name = f"{series_name(flag.market, flag.contract)} on {on}"
    detail = next(details, "It shares the fault of a listed price.")
    return GrossFault(flag.market, contract_label(flag.contract), on, name, detail)
