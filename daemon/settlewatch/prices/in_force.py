"""Which value of each price is in force.

An analyst's correction wins. Then, among accepted deliveries, a settle beats a close or last trade,
a final value beats a preliminary one, the reference source and then a source of higher priority
beat the others, and a source's newest value beats its older ones.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
from sqlalchemy import Connection

from settlewatch.columns import Codes, Columns, Flags, Floats, Indexes
from settlewatch.days import LAST_DAY
from settlewatch.prices.keys import keys_of, locate, look_up, price_keys
from settlewatch.prices.values import Values, read_values
from settlewatch.series.panel import NO_SOURCE, Dispute
from settlewatch.series.rounding import agree
from settlewatch.series.runs import ends_run, same_as_previous
from settlewatch.settings.schema import Settings
from settlewatch.store import checks as stored_checks
from settlewatch.store import sources
from settlewatch.store.bulk import Records

ANALYST = 0
"""In place of a source's id: the price is a correction."""
CORRECTION = "correction"


@dataclass(frozen=True)
class Prices(Columns):
    """Prices in force, sorted by market, day and contract."""

    key: Indexes
    market: Indexes
    day: Codes
    contract: Codes
    settle: Floats
    source: Indexes
    """The source whose value is in force, or ANALYST."""
    vendor: Indexes
    """The source whose value would be in force without any correction, or NO_SOURCE."""
    final: Flags
    checked: Flags
    """An analyst has confirmed or corrected this very value."""
    verified: Flags
    """It is checked, or it is the reference source's final value."""
    seconded: Flags
    """Another source gives the same value, to within rounding."""


@dataclass(frozen=True)
class Disputes(Columns):
    """Second values of prices, in no set order."""

    key: Indexes
    kind: Indexes
    """A `Dispute`."""
    value: Floats
    source: Indexes


@dataclass(frozen=True)
class InForce:
    prices: Prices
    disputes: Disputes


def prices_in_force(
    connection: Connection,
    settings: Settings,
    from_days: Mapping[int, int],
    until: int = LAST_DAY,
    *,
    corrected: bool = True,
    as_of: datetime | None = None,
) -> InForce:
    """Each market's prices from its own day on; without `corrected`, as the vendors have them.

    With `as_of`, only the deliveries and checks that counted at that time count.
    """
    vendors = _as_delivered(connection, settings, read_values(connection, from_days, until, as_of))
    since = min(from_days.values(), default=until)
    checks = stored_checks.active_checks(
        connection, from_days, as_of, first_day=since, last_day=until
    )
    first_days = np.array([from_days[int(market)] for market in checks["market_id"]])
    checks = checks[checks["day"] >= first_days]
    found = _corrected(vendors, checks) if corrected and checks["corrects"].any() else vendors
    return _checked(found, checks) if len(checks) else found


def source_names(connection: Connection) -> dict[int, str]:
    return {ANALYST: CORRECTION} | {row.id: row.name for row in sources.all_sources(connection)}


def source_priorities(connection: Connection, settings: Settings) -> tuple[Indexes, Flags]:
    """By source id: its rank, of which the lowest wins, and whether it is a reference."""
    ranked = sorted(settings.sources, key=lambda source: not source.verifies)
    listed = {source.name.casefold(): rank for rank, source in enumerate(ranked)}
    known = sources.all_sources(connection)
    ranks = np.array([listed.get(row.name.casefold(), len(listed) + row.id) for row in known], int)
    references = sum(source.verifies for source in ranked)
    return np.append(0, ranks), np.append(False, ranks < references)


def _as_delivered(connection: Connection, settings: Settings, values: Values) -> InForce:
    ranks, is_reference = source_priorities(connection, settings)
    wins, seconded, disputes = _choose(values, ranks)
    won = values.where(wins)
    source, final = won.source.astype(np.int64), won.final
    chosen = Prices(
        key=won.key,
        market=won.market,
        day=won.day,
        contract=won.contract,
        settle=won.settle,
        source=source,
        vendor=source,
        final=final,
        checked=np.zeros(len(source), np.bool_),
        verified=is_reference[source] & final,
        seconded=seconded[wins],
    )
    return InForce(chosen, disputes)


def _choose(values: Values, ranks: Indexes) -> tuple[Flags, Flags, Disputes]:
    """Which values win, which of those are seconded, and what they replaced or overruled."""
    keys, settle, source, grade = (
        values.key,
        values.settle,
        values.source.astype(np.int64),
        values.grade,
    )
    repeated = same_as_previous(keys)
    wins, seconded = ~(repeated | np.roll(repeated, -1)), np.zeros(len(keys), np.bool_)
    at = np.flatnonzero(~wins)
    if not len(at):
        return wins, seconded, Disputes.unknown(0)

    at = at[np.lexsort((values.origin[at], grade[at], source[at], keys[at]))]
    # A value that its source sends again replaces nothing.
    at = at[~same_as_previous(keys[at], source[at], grade[at], settle[at])]
    before = np.roll(at, 1)
    revised = same_as_previous(keys[at], source[at])
    revised &= values.origin[before] < values.origin[at]
    replaced = np.full(len(keys), np.nan)
    replaced[at[revised]] = settle[before[revised]]

    last_words = at[ends_run(keys[at], source[at])]
    order = np.lexsort((-ranks[source[last_words]], grade[last_words], keys[last_words]))
    last_words = last_words[order]
    is_winner = ends_run(keys[last_words])
    winners = last_words[is_winner]
    wins[winners] = True

    changed = winners[~np.isnan(replaced[winners]) & ~agree(replaced[winners], settle[winners])]
    winner_of = winners[np.cumsum(is_winner) - is_winner]
    agrees = agree(settle[last_words], settle[winner_of])
    seconded[winner_of[agrees & ~is_winner]] = True
    rivals = last_words[~agrees]
    rivals = rivals[ends_run(keys[rivals])]
    disputes = (
        _disputes(keys[changed], Dispute.REPLACED, replaced[changed], source[changed]),
        _disputes(keys[rivals], Dispute.RIVAL, settle[rivals], source[rivals]),
    )
    return wins, seconded, Disputes.joined(disputes)


def _corrected(delivered: InForce, checks: Records) -> InForce:
    vendors, check_keys = delivered.prices, keys_of(checks)
    newest = {int(check_keys[at]): at for at in np.flatnonzero(checks["corrects"])}
    corrections, keys = checks[list(newest.values())], np.array(list(newest), np.int64)

    # A vendor's value is no news if an analyst has seen it, or has put it there.
    seen = set(zip(check_keys.tolist(), checks["vendor_settle"].tolist(), strict=True))
    theirs = look_up(vendors.key, vendors.settle, keys, np.nan)
    vendor = look_up(vendors.key, vendors.source, keys, NO_SOURCE)
    unseen = [pair not in seen for pair in zip(keys.tolist(), theirs.tolist(), strict=True)]
    conflict = np.array(unseen) & ~np.isnan(theirs) & ~agree(theirs, corrections["settle"])
    disputes = (
        delivered.disputes[~np.isin(delivered.disputes.key, keys)],
        _disputes(keys[conflict], Dispute.CONFLICT, theirs[conflict], vendor[conflict]),
    )

    added = Prices.unknown(
        len(keys),
        key=keys,
        market=corrections["market_id"],
        day=corrections["day"],
        contract=corrections["contract"],
        settle=corrections["settle"],
        source=ANALYST,
        vendor=vendor,
        final=True,
    )
    every = Prices.joined((vendors, added))
    order = np.argsort(every.key, kind="stable")
    return InForce(every[order[ends_run(every.key[order])]], Disputes.joined(disputes))


def _checked(found: InForce, checks: Records) -> InForce:
    """A check belongs to one value, and does not cover a vendor's later, different word."""
    rows, disputes = found.prices, found.disputes
    checked = np.zeros(len(rows), np.bool_)
    at, is_there = locate(
        rows.key, price_keys(checks["market_id"], checks["day"], checks["contract"])
    )
    at = at[is_there]
    checked[at[rows.settle[at] == checks["settle"][is_there]]] = True
    at, is_there = locate(rows.key, disputes.key[disputes.kind == Dispute.CONFLICT])
    checked[at[is_there]] = False
    return InForce(replace(rows, checked=checked, verified=rows.verified | checked), disputes)


def _disputes(keys: Indexes, kind: Dispute, values: Floats, source: Indexes) -> Disputes:
    return Disputes(keys, np.full(len(keys), kind, np.int64), values, source)
