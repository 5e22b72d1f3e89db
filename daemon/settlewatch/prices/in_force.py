"""Which value of each price is in force.

An analyst's correction wins. Then a final value beats a preliminary one, a source of higher
priority beats a lower, and a source's newest value beats its older ones.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from settlewatch.days import LAST_DAY
from settlewatch.prices.keys import keys_of, locate, look_up
from settlewatch.series.panel import Dispute, Flags, Floats, Indexes
from settlewatch.series.runs import ends_run, same_as_previous
from settlewatch.settings.schema import Settings
from settlewatch.store import checks as stored_checks
from settlewatch.store import prices, sources
from settlewatch.store.bulk import Records, records_of

ANALYST = 0
"""In place of a source's id: the price is a correction."""
CORRECTION = "correction"

KEYED_DISPUTE = np.dtype([("key", "<i8"), ("kind", "i1"), ("value", "<f8")])


@dataclass(frozen=True)
class InForce:
    """Prices in force, sorted by market, day and contract."""

    keys: Indexes
    rows: Records
    """market_id, day, contract, settle and source_id."""
    feeds: Floats
    """The source that the vendors' value is from, also where it is corrected; else NaN."""
    disputes: Records
    """KEYED_DISPUTE records, in no set order."""
    checks: Records
    """The active checks of these markets, on any date."""

    def verified(self) -> Flags:
        return find_verified(self.keys, self.rows["settle"], self.disputes, self.checks)


def prices_in_force(
    connection: Connection,
    settings: Settings,
    from_days: Mapping[int, int],
    until: int = LAST_DAY,
    *,
    corrected: bool = True,
) -> InForce:
    """Each market's prices from its own day on; without `corrected`, as the vendors have them."""
    delivered = prices.read_prices(connection, from_days, until)
    keys = keys_of(delivered)
    if (keys[1:] < keys[:-1]).any():
        order = np.argsort(keys, kind="stable")
        keys, delivered = keys[order], delivered.take(order)
    source, final = origins(connection, delivered)
    wins, disputes = _vendors_choice(keys, delivered, source, final, _ranks(connection, settings))
    names = ("market_id", "day", "contract", "settle")
    rows = records_of(**{name: delivered[name][wins] for name in names}, source_id=source[wins])
    checks = stored_checks.active_checks(connection, from_days)
    vendors = InForce(keys[wins], rows, rows["source_id"], disputes, checks)
    first_days = np.array([from_days[int(market)] for market in checks["market_id"]])
    in_range = checks[(checks["day"] >= first_days) & (checks["day"] <= until)]
    return _corrected(vendors, in_range) if corrected and in_range["corrects"].any() else vendors


def origins(connection: Connection, delivered: Records) -> tuple[Indexes, Flags]:
    """Each delivered row's source, and whether it is final."""
    ids = delivered["delivery_id"].astype(np.int64)
    known = prices.deliveries_by_id(connection, np.flatnonzero(np.bincount(ids)))
    source, final = np.zeros((2, ids.max(initial=0) + 1), np.int64)
    at = known["id"].astype(np.int64)
    source[at], final[at] = known["source_id"], known["final"]
    return source[ids], final[ids] > 0


def find_verified(keys: Indexes, settle: Floats, disputes: Records, checks: Records) -> Flags:
    """A check belongs to one value, and does not cover a vendor's later, different word."""
    verified = np.zeros(len(keys), np.bool_)
    at, found = locate(keys, keys_of(checks))
    at, values = at[found], checks["settle"][found]
    verified[at[settle[at] == values]] = True
    at, found = locate(keys, disputes["key"][disputes["kind"] == Dispute.CONFLICT])
    verified[at[found]] = False
    return verified


def source_names(connection: Connection) -> dict[int, str]:
    return {ANALYST: CORRECTION} | {row.id: row.name for row in sources.all_sources(connection)}


def _ranks(connection: Connection, settings: Settings) -> Indexes:
    """By source id, lowest first: those in the settings, then the others as first seen."""
    listed = {source.name.casefold(): rank for rank, source in enumerate(settings.sources)}
    known = sources.all_sources(connection)
    return np.array([0] + [listed.get(row.name.casefold(), len(listed) + row.id) for row in known])


def _vendors_choice(
    keys: Indexes, rows: Records, source: Indexes, final: Flags, ranks: Indexes
) -> tuple[Flags, Records]:
    """Which rows win, and the values that the winners replaced or overruled."""
    repeated = same_as_previous(keys)
    wins = ~(repeated | np.roll(repeated, -1))
    at = np.flatnonzero(~wins)
    settle, delivery = rows["settle"], rows["delivery_id"]

    at = at[np.lexsort((delivery[at], final[at], source[at], keys[at]))]
    before = np.roll(at, 1)
    revised = same_as_previous(keys[at], source[at]) & (delivery[before] < delivery[at])
    replaced = np.full(len(keys), np.nan)
    replaced[at[revised]] = settle[before[revised]]

    standing = at[ends_run(keys[at], source[at])]
    standing = standing[np.lexsort((-ranks[source[standing]], final[standing], keys[standing]))]
    is_winner = ends_run(keys[standing])
    winners = standing[is_winner]
    wins[winners] = True

    changed = winners[~np.isnan(replaced[winners]) & (replaced[winners] != settle[winners])]
    rivals = standing[settle[standing] != settle[winners[np.cumsum(is_winner) - is_winner]]]
    rivals = rivals[ends_run(keys[rivals])]
    return wins, np.concatenate(
        (
            _disputes(keys[changed], Dispute.REPLACED, replaced[changed]),
            _disputes(keys[rivals], Dispute.RIVAL, settle[rivals]),
        )
    )


def _corrected(vendors: InForce, checks: Records) -> InForce:
    check_keys = keys_of(checks)
    newest = {int(check_keys[at]): at for at in np.flatnonzero(checks["corrects"])}
    corrections, keys = checks[list(newest.values())], np.array(list(newest), np.int64)

    # A vendor's value is no news if an analyst has seen it, or has put it there.
    seen = set(zip(check_keys.tolist(), checks["vendor_settle"].tolist(), strict=True))
    theirs = look_up(vendors.keys, vendors.rows["settle"], keys, np.nan)
    unseen = [pair not in seen for pair in zip(keys.tolist(), theirs.tolist(), strict=True)]
    conflict = np.array(unseen) & ~np.isnan(theirs) & (theirs != corrections["settle"])
    disputes = np.concatenate(
        (
            vendors.disputes[~np.isin(vendors.disputes["key"], keys)],
            _disputes(keys[conflict], Dispute.CONFLICT, theirs[conflict]),
        )
    )

    names = ("market_id", "day", "contract", "settle")
    added = records_of(**{name: corrections[name] for name in names}, source_id=ANALYST)
    every_key = np.concatenate((vendors.keys, keys))
    order = np.argsort(every_key, kind="stable")
    order = order[ends_run(every_key[order])]
    rows = np.concatenate((vendors.rows, added))[order]
    feeds = look_up(vendors.keys, vendors.feeds, every_key[order], np.nan)
    return InForce(every_key[order], rows, feeds, disputes, vendors.checks)


def _disputes(keys: Indexes, kind: Dispute, values: Floats) -> Records:
    disputes = np.empty(len(keys), KEYED_DISPUTE)
    disputes["key"], disputes["kind"], disputes["value"] = keys, kind, values
    return disputes
