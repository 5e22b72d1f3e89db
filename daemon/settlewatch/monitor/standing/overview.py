"""The state of the whole desk, as an analyst needs it in the morning."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from operator import itemgetter
from typing import Any

import numpy as np

from settlewatch.contracts import contract_label
from settlewatch.days import to_date, to_day
from settlewatch.monitor.desk import Desk
from settlewatch.monitor.listing import items
from settlewatch.monitor.listing.daylist import DayList, residual_once_done, stored_list
from settlewatch.monitor.pricing.force import prices_in_force
from settlewatch.monitor.standing.alerts import over_limit
from settlewatch.monitor.standing.board import Board, read_board
from settlewatch.monitor.standing.pipeline import Pipeline, read_pipeline
from settlewatch.store import checks, markets, plans

WAITING = (items.OPEN, items.DEFERRED, items.OVERFLOW)

_SPIKES_NAMED = 3
_LISTS_OFFERED = 12


@dataclass(frozen=True)
class Overview:
    board: Board
    pipeline: Pipeline
    day_list: DayList | None
    once_done: float | None
    is_catching_up: bool
    """Prices have arrived that the figures do not allow for yet."""

    @property
    def statuses(self) -> Counter[str]:
        return self.board.count_statuses()

    @property
    def open_items(self) -> int:
        return (
            sum(row["state"] == items.OPEN for row in self.day_list.items) if self.day_list else 0
        )

    @property
    def spike_count(self) -> int:
        return int(self.board.spike_active.sum())

    @property
    def largest_spikes(self) -> list[tuple[str, float]]:
        """Each series' name, and its worst case as a multiple of the usual."""
        places, ratios = np.flatnonzero(self.board.spike_active), self.board.spike_ratio
        largest = places[np.argsort(-ratios[places], kind="stable")[:_SPIKES_NAMED]]
        return [(self.board.names[at], float(ratios[at])) for at in largest]

    @property
    def over_limit(self) -> set[int | None]:
        return over_limit(self.board)


def read_overview(desk: Desk) -> Overview:
    with desk.store.read() as connection:
        board = read_board(desk, connection)
        pipeline = read_pipeline(desk, connection, board)
        day_list = stored_list(desk, connection, overflow=False)
        is_catching_up = markets.any_pending(connection)
    return Overview(board, pipeline, day_list, residual_once_done(desk), is_catching_up)


def at_current_prices(desk: Desk, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Waiting items with the price in force, and as `listed_settle` the one they were listed with.

    Only a cycle renews an item, and a check of an outdated price is refused.
    """
    waiting = sorted((row for row in rows if row["state"] in WAITING), key=itemgetter("date"))
    if not waiting:
        return rows
    firsts = {row["market"]: to_day(row["date"]) for row in reversed(waiting)}
    with desk.store.read() as connection:
        known = markets.find_markets(connection, firsts).values()
        names = {market.id: market.name for market in known}
        from_days = {market: firsts[name] for market, name in names.items()}
        found = prices_in_force(connection, desk.settings, from_days, to_day(waiting[-1]["date"]))
    settles = {
        (names[market], to_date(int(day)), contract_label(int(contract))): settle
        for market, day, contract, settle, _ in found.rows.tolist()
    }
    price_of = itemgetter("market", "date", "contract")
    return [
        row | {"settle": settles.get(price_of(row)), "listed_settle": row["settle"]}
        if row["state"] in WAITING
        else row
        for row in rows
    ]


def recent_list_days(desk: Desk) -> list[date]:
    """Newest first."""
    with desk.store.read() as connection:
        return [to_date(day) for day in plans.plan_days(connection, _LISTS_OFFERED)]


def proposal_rows(desk: Desk) -> list[dict[str, Any]]:
    """The corrections that wait for a second person, oldest first."""
    with desk.store.read() as connection:
        proposed = checks.proposed_checks(connection)
    return [
        {
            "market": check.market,
            "contract": contract_label(check.contract),
            "date": to_date(check.day),
            "check_id": check.id,
            "old_value": check.vendor_settle,
            "new_value": check.settle,
            "by": check.made_by,
            "at": check.made_at.astimezone(desk.settings.zone),
            "note": check.note,
        }
        for check in proposed
    ]
