"""Record the positions, settings, totals and late data that each working day had."""

import numpy as np
from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.days import to_day
from settlewatch.portfolio.reading import read_watchlist
from settlewatch.portfolio.watchlist import Watchlist
from settlewatch.series.panel import FRONT
from settlewatch.snapshots.positions import positions_have_changed, record_positions
from settlewatch.snapshots.settings import record_settings, settings_have_changed
from settlewatch.store import checks, day_totals, plans, versions
from settlewatch.store.day_totals import DayTotals


def record_changes(context: Context) -> None:
    """Put any change of the settings or the positions into the audit trail."""
    with context.store.read() as connection:
        is_new = settings_have_changed(context, connection)
        is_new = is_new or positions_have_changed(context, connection)
    if is_new:
        with context.store.write() as connection:
            record_settings(context, connection)
            record_positions(context, connection)


def record_day(context: Context) -> None:
    """Note which markets are late, and keep today's totals current until the list is signed."""
    with context.store.read() as connection:
        watchlist, spells = read_watchlist(context, connection), day_totals.open_spells(connection)
        late, plan = _late_markets(watchlist, list(spells)), plans.find_plan(connection)
        is_due = plan is not None and _needs_totals(context, connection, watchlist, plan.day)
    if not is_due and late.keys() == spells.keys():
        return
    with context.store.write() as connection:
        now, spells = context.clock(), day_totals.open_spells(connection)
        day_totals.end_spells(connection, [spells[m] for m in spells.keys() - late.keys()], now)
        day_totals.begin_spells(connection, {m: late[m] for m in late if m not in spells}, now)
        # Someone may have signed since the last look.
        if plan is not None and is_due and not checks.sign_offs(connection, plan.day):
            _save_totals(context, connection, plan.day)


def record_signed_day(context: Context, connection: Connection, day: int) -> None:
    """Fix the current list's positions and totals, in the transaction that signs it."""
    record_settings(context, connection)
    if not _is_over(context, connection, day):
        _save_totals(context, connection, day)


def _is_over(context: Context, connection: Connection, day: int) -> bool:
    """A list stays current over a weekend, but its day must not take on later positions."""
    is_later = to_day(context.local_now().date()) > day
    return is_later and bool(day_totals.totals_of_days(connection, day, day))


def _needs_totals(context: Context, connection: Connection, watchlist: Watchlist, day: int) -> bool:
    if checks.sign_offs(connection, day) or _is_over(context, connection, day):
        return False
    saved = day_totals.totals_of_days(connection, day, day).get(day)
    return saved is None or saved != _totals(context, connection, watchlist, day)._replace(
        at=saved.at
    )


def _save_totals(context: Context, connection: Connection, day: int) -> None:
    record_positions(context, connection)
    watchlist = read_watchlist(context, connection)
    day_totals.save_totals(connection, _totals(context, connection, watchlist, day))


def _totals(context: Context, connection: Connection, watchlist: Watchlist, day: int) -> DayTotals:
    version, totals = versions.position_version(connection), watchlist.totals
    saved = day_totals.totals_of_days(connection, day, day).get(day)
    trade_day = int(np.max(watchlist.newest_day))
    # This evening's settles are tomorrow's work, unless the list has been rebuilt on them.
    if saved and saved.trade_day < day <= trade_day and not _lists_own_day(connection, day):
        trade_day, fronts = saved.trade_day, saved.fronts
    else:
        fronts = _early_fronts(watchlist)
    return DayTotals(
        day=day,
        at=context.clock(),
        position_version=version.id if version else 0,
        trade_day=trade_day,
        left_out=totals.left_out,
        exposure=totals.exposure,
        residual_exposure=totals.residual_exposure,
        fronts=fronts,
    )


def _lists_own_day(connection: Connection, day: int) -> bool:
    items = plans.items_of(connection, day, but="overflow")
    return 2 * sum(item.day >= day for item in items) > len(items)


def _early_fronts(watchlist: Watchlist) -> list[list[int]]:
    settings, figures = watchlist.settings, watchlist.figures
    rolls_early = np.full(len(watchlist), settings.other_markets.roll_days > 0)
    for at, key in watchlist.series_names.named_rows:
        rolls_early[at] = settings.named_markets[key].roll_days > 0
    pairs = np.column_stack((figures.market_id, figures.contract))
    fronts: list[list[int]] = pairs[rolls_early & (figures.follows == FRONT)].tolist()
    return fronts


def _late_markets(watchlist: Watchlist, late_before: list[int]) -> dict[int, int]:
    """Each one's newest trade date, by its id. A market that has stopped is late if it is held."""
    figures = watchlist.figures
    is_awaited = np.isin(figures.market_id, late_before) | (watchlist.positions.lots > 0)
    is_late = watchlist.has_status("stale") | (watchlist.has_status("stopped") & is_awaited)
    return dict(
        zip(figures.market_id[is_late].tolist(), figures.day[is_late].tolist(), strict=True)
    )
