"""The trouble that can be left open when every item of the list is done."""

from dataclasses import dataclass
from datetime import date

from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.contracts import contract_label, series_name
from settlewatch.days import to_date
from settlewatch.plan import items
from settlewatch.store import plans, suspects
from settlewatch.store.checks import PriceKey
from settlewatch.store.suspects import FlaggedPrice
from settlewatch.wording import counted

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

    gross: list[GrossFault]
    """The first few."""
    gross_count: int

    @property
    def summary(self) -> str:
        """A phrase for each kind of trouble, or nothing if there is none."""
        names = ", ".join(fault.name for fault in self.gross) + ", …" * (self.gross_count > _NAMED)
        faults = f"{counted(self.gross_count, 'gross fault')} not on the list ({names})"
        return "; ".join([faults] * bool(self.gross))


def find_open_matters(context: Context, connection: Connection) -> OpenMatters:
    flags = _unlisted_gross_flags(context, connection)
    return OpenMatters([_described(connection, flag) for flag in flags[:_NAMED]], len(flags))


def _unlisted_gross_flags(context: Context, connection: Connection) -> list[FlaggedPrice]:
    gross = suspects.flagged_now(connection, gross_only=True)
    flags = {PriceKey(flag.market_id, flag.contract, flag.day): flag for flag in gross}
    if flags and (plan := plans.find_plan(connection)):
        listed = plans.items_of(connection, plan.day, but=items.OVERFLOW)
        states = items.states_of(connection, context.settings, listed)
        on_list = {items.key_of(item) for item in listed}
        # One item can stand for many prices, but only until it is done.
        folded = {
            (item.day, item.fault)
            for item in listed
            if states[item.id].state == items.OPEN and (item.members or 1) > 1
        }
        flags = {
            key: flag
            for key, flag in flags.items()
            if key not in on_list and (flag.day, flag.fault) not in folded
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
