"""The corrections of a period, each with the money that it moved at the positions of its time."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.figures import known
from settlewatch.portfolio.holdings import EQUAL_RISK_UNIT
from settlewatch.portfolio.money import money
from settlewatch.prices.in_force import prices_in_force
from settlewatch.reports.period.marks import NO_ROW, mark_rows
from settlewatch.store import checks, day_totals, versions
from settlewatch.store.checks import APPROVED, CORRECTED, WITHDRAWN, AuditEntry, PriceKey
from settlewatch.store.versions import PastPositions

_DAYS_TO_NEXT_LIST = 7


@dataclass(frozen=True)
class Correction:
    """An entry of the trail that put an analyst's price in force, or took it out again."""

    entry: AuditEntry
    author: str
    """Who typed the price. The entry's actor approved or withdrew it, if that was needed."""
    note: str | None
    money: float | None
    """The size of the change in the marks; None if the old price or the position was unknown."""
    unit: str | None

    @property
    def is_withdrawal(self) -> bool:
        return self.entry.action == WITHDRAWN


def read_corrections(
    context: Context, connection: Connection, trail: Sequence[AuditEntry]
) -> list[Correction]:
    found = [
        (entry, check, versions.position_version(connection, entry.at))
        for entry in trail
        if entry.action in (CORRECTED, APPROVED, WITHDRAWN) and entry.check_id is not None
        if (check := checks.find_check(connection, entry.check_id)) and check.corrects
        if entry.action != WITHDRAWN or entry.old_value != entry.new_value
    ]
    used = [version.id for _, _, version in found if version] or [0]
    market_ids = {check.market_id for _, check, _ in found}
    positions = versions.read_positions(connection, min(used), max(used), market_ids)
    corrections = []
    for entry, check, version in found:
        moved, unit = None, None
        if version and version.unit != EQUAL_RISK_UNIT:
            held = positions[positions.market == check.market_id].of_version(version.id)
            moved, unit = _money(context, connection, entry, check.key, held), version.unit
        note = check.note if entry.action == APPROVED and check.note else entry.note
        corrections.append(Correction(entry, check.made_by, note, moved, unit))
    return corrections


def _money(
    context: Context, connection: Connection, entry: AuditEntry, key: PriceKey, held: PastPositions
) -> float | None:
    if entry.old_value is None or entry.new_value is None:
        return None
    if not len(held):
        return 0.0
    days = day_totals.totals_of_days(connection, key.day, key.day + _DAYS_TO_NEXT_LIST).values()
    fronts = {m: c for day in days if day.trade_day == key.day for m, c in day.fronts}
    from_days = {key.market_id: key.day}
    prices = prices_in_force(
        connection, context.settings, from_days, key.day, as_of=entry.at
    ).prices
    rows = mark_rows(prices, held.market, held.contract, fronts)
    own = held[rows != NO_ROW][prices.contract[rows[rows != NO_ROW]] == key.contract]
    value_per_point = abs(float((own.lots * own.point_money).sum()))
    return known(float(money(value_per_point, entry.new_value - entry.old_value)))
