"""What an item of the list says: its price as delivered, the context, and one sentence."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection

from settlewatch.figures import known
from settlewatch.plan.choice.book import Price
from settlewatch.plan.choice.worklist import SPOT, SUSPECT, Pick
from settlewatch.plan.inputs import Flagged
from settlewatch.portfolio.watchlist import Watchlist
from settlewatch.prices.in_force import prices_in_force, source_names
from settlewatch.settings.schema import Settings
from settlewatch.store import prices
from settlewatch.wording import figure_text

Entry = dict[str, Any]
"""Columns of the `plan_items` table."""

_LONGEST_PAUSE = 31
_ROUNDING = 1e-6


def picked_entry(watchlist: Watchlist, place: int, pick: Pick) -> Entry:
    entry = _entry(watchlist, place, pick.reason) | {"stake": pick.removes, "removes": pick.removes}
    if pick.reason == SPOT:
        odds = 1 / (pick.probability or 1)
        chance = f"1 in {odds:,.0f}" if odds >= 3 else f"a chance of {1 / odds:.0%}"
        detail = f"Drawn at random ({chance}), so that nobody can know which prices are safe."
        return entry | {"detail": detail, "probability": pick.probability}
    return entry | {"detail": _exposure_sentence(pick, entry, watchlist.holdings.unit)}


def _exposure_sentence(pick: Pick, entry: Entry, unit: str) -> str:
    removed, residual = figure_text(pick.removes), figure_text(pick.removes_from)
    why = ", since it links two contracts at a roll" * pick.is_joint
    if (pick.removes_from or 0) < entry["residual_exposure"] * (1 - _ROUNDING):
        what = f"the {residual} {unit} of exposure that this market's earlier items leave"
    else:
        what = f"this market's residual exposure of {residual} {unit}"
    return f"Would matter if wrong{why}: a check takes {removed} off {what}."


def suspect_entry(watchlist: Watchlist, suspect: Flagged, removes: float | None = None) -> Entry:
    return _entry(watchlist, suspect.place, SUSPECT) | suspicion(suspect) | {"removes": removes}


def suspicion(suspect: Flagged) -> Entry:
    named = {"fault": suspect.fault, "expected": suspect.expected, "stake": suspect.money}
    return named | {"detail": suspect.detail}


def _entry(watchlist: Watchlist, place: int, reason: str) -> Entry:
    return dict.fromkeys(("fault", "expected", "probability")) | {
        "series_id": int(watchlist.ids[place]),
        "reason": reason,
        "exposure": known(watchlist.exposure[place]),
        "residual_exposure": known(watchlist.residual_exposure[place]),
    }


def price_facts(
    connection: Connection, settings: Settings, wanted: Collection[Price]
) -> dict[Price, Entry]:
    """Each price's value and source, the contract's previous settle, and any second source."""
    from_days: dict[int, int] = {}
    for price in sorted(wanted, key=lambda price: -price.day):
        from_days[price.market] = price.day - _LONGEST_PAUSE
    # The same day for all makes it one query.
    since = dict.fromkeys(from_days, min(from_days.values(), default=0))
    found = prices_in_force(connection, settings, since).prices
    columns = found.market, found.day, found.contract, found.settle, found.source
    rows = zip(*(column.tolist() for column in columns), strict=True)
    in_force = {(market, code, day): (settle, by) for market, day, code, settle, by in rows}
    names = source_names(connection)

    def facts(price: Price) -> Entry:
        settle, source = in_force.get(price, (None, None))
        days = range(price.day - 1, price.day - 1 - _LONGEST_PAUSE, -1)
        earlier = (in_force.get((price.market, price.contract, day)) for day in days)
        previous = next(filter(None, earlier), (None,))[0]
        name = None if source is None else names[source]
        others = _other_sources(connection, price, name) if len(names) > 2 else []
        # One that disagrees is the one worth showing.
        second = min(others, key=lambda other: other[1] == settle, default=(None, None))
        found = {"settle": settle, "source": name, "previous_settle": previous}
        return found | {"second_source": second[0], "second_settle": second[1]}

    return {price: facts(price) for price in wanted}


def _other_sources(
    connection: Connection, price: Price, own: str | None
) -> list[tuple[str, float]]:
    delivered = prices.read_revisions(connection, price.market, price.day, price.day)
    others = [row for row in delivered if row.contract == price.contract and row.source != own]
    return list({row.source: row.settle for row in sorted(others, key=lambda r: r.final)}.items())
