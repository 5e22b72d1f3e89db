"""Take a delivery out of force, or put it in, as if it had always been so.

A value that only repeats its source's last one is not stored: its delivery notes the key, and
relies on the stored value before it. So before a delivery changes sides, the values that rely on
it, or that would come to, are stored in full. So are its own.
"""

from dataclasses import dataclass, replace

import numpy as np
from sqlalchemy import Connection

from settlewatch.columns import Floats
from settlewatch.prices import expiries, trail
from settlewatch.prices.in_force import prices_in_force
from settlewatch.prices.keys import locate, look_up
from settlewatch.prices.values import Values, add_values, grade_of, read_values, values_of
from settlewatch.series.runs import ends_run, first_of_each
from settlewatch.settings.schema import Settings
from settlewatch.store import deliveries, markets, prices
from settlewatch.store.database import raise_version
from settlewatch.store.deliveries import ACCEPTED, Delivery, Origin, StateChange


@dataclass(frozen=True)
class _Effect:
    """What one origin adds to its source's other accepted deliveries."""

    news: Values
    """Its values that differ from the source's last before it."""
    count: Floats
    """For each, how many more distinct values the source has with it than without."""


def change_state(
    connection: Connection, settings: Settings, delivery: Delivery, change: StateChange
) -> int:
    """Returns the number of prices in force that changed, came or went."""
    raise_version(connection)
    is_leaving = delivery.state == ACCEPTED
    if is_leaving == (change.state == ACCEPTED):
        trail.set_state(connection, delivery, change)
        return 0
    origins = deliveries.origins_of(connection, delivery.id)
    effects = _store_in_full(connection, delivery, origins, is_leaving)
    news = Values.joined([effect.news for effect in effects]).in_order()
    since, until = news.first_days(), delivery.last_day or 0

    before = prices_in_force(connection, settings, since, until).prices
    with expiries.following(connection, delivery, origins[0]):
        trail.set_state(connection, delivery, change)
    after = prices_in_force(connection, settings, since, until).prices
    _update_markets(connection, news, effects, is_leaving)
    changes = trail.changes_between(before, after, news)
    title = trail.title(delivery.id, delivery.file, delivery.source)
    action = f"{change.state} delivery"
    trail.note_changes(connection, changes, change.at, change.actor, action, lambda _: title)
    return len(changes)


def read_delivered(connection: Connection, delivery: Delivery) -> Values:
    """Every value that a delivery gave, including those that it only repeated."""
    origins = deliveries.origins_of(connection, delivery.id)
    stored = values_of(connection, prices.read_by_origin(connection, origins))
    if not any(origin.repeats for origin in origins):
        return stored
    said = _said_by_source(connection, delivery, origins[0])
    return Values.joined([stored, *(_repeated(each, stored, said) for each in origins)]).in_order()


def _store_in_full(
    connection: Connection, delivery: Delivery, origins: list[Origin], is_leaving: bool
) -> list[_Effect]:
    stored = values_of(connection, prices.read_by_origin(connection, origins))
    said = _said_by_source(connection, delivery, origins[0])
    later = deliveries.later_repeaters(
        connection, delivery, delivery.first_day or 0, delivery.last_day or 0
    )
    effects = []
    for origin in origins:
        if origin.repeats:
            add_values(connection, _repeated(origin, stored, said))
            deliveries.change_origin(connection, origin.id, repeats=b"")
        own, alike = stored[stored.origin == origin.id], said[said.grade == _grade(origin)]
        earlier = _last_before(origin, alike)
        before = look_up(earlier.key, earlier.settle, own.key, np.nan)
        news, before = own[own.settle != before], before[own.settle != before]
        relied_on = replace(news, settle=news.settle if is_leaving else before)
        repeaters = [each for each in later if _grade(each) == _grade(origin)]
        following = _store_next_values(
            connection, relied_on, alike[alike.origin > origin.id], repeaters
        )
        has_next = ~np.isnan(following)
        count = 1.0 + (has_next & (following != news.settle)) - (has_next & (following != before))
        effects.append(_Effect(news, count))
    return effects


def _store_next_values(
    connection: Connection, relied_on: Values, later: Values, repeaters: list[Origin]
) -> Floats:
    """See that the next accepted value of each price is a stored one, and return it, or NaN."""
    later = later[first_of_each(later.key)]
    origin = look_up(later.key, later.origin, relied_on.key, np.inf)
    settle: Floats = look_up(later.key, later.settle, relied_on.key, np.nan)
    is_repeated = np.zeros(len(relied_on), np.bool_)
    for each in repeaters:
        if not (is_open := origin > each.id).any():
            break
        repeats = is_open & locate(deliveries.unpack(each.repeats), relied_on.key)[1]
        origin[repeats], settle[repeats] = each.id, relied_on.settle[repeats]
        is_repeated |= repeats
    add_values(connection, replace(relied_on, origin=origin)[is_repeated])
    return settle


def _said_by_source(connection: Connection, delivery: Delivery, first: Origin) -> Values:
    """The source's accepted values for the delivery's markets and days."""
    since = dict.fromkeys(deliveries.unpack(first.markets).tolist(), delivery.first_day or 0)
    values = read_values(connection, since, delivery.last_day or 0)
    return values.where(values.source == delivery.source_id)


def _repeated(origin: Origin, stored: Values, said: Values) -> Values:
    """The values that an origin relies on others for."""
    keys = np.setdiff1d(deliveries.unpack(origin.repeats), stored.key)
    earlier = _last_before(origin, said[said.grade == _grade(origin)])
    found = earlier[np.isin(earlier.key, keys)]
    return replace(found, origin=np.full(len(found), origin.id))


def _last_before(origin: Origin, values: Values) -> Values:
    earlier = values[values.origin < origin.id]
    return earlier[ends_run(earlier.key)]


def _grade(origin: Origin) -> int:
    return int(grade_of(origin.final, origin.is_settle))


def _update_markets(
    connection: Connection, news: Values, effects: list[_Effect], is_leaving: bool
) -> None:
    market = np.concatenate([effect.news.market for effect in effects])
    ids, at = np.unique(market, return_inverse=True)
    counts = np.bincount(at, np.concatenate([effect.count for effect in effects])).astype(np.int64)
    added = dict(zip(ids.tolist(), (-counts if is_leaving else counts).tolist(), strict=True))
    own_last = news.last_days()
    markets.note_prices(connection, added, {} if is_leaving else own_last)
    if is_leaving and own_last:
        ended = [
            m.id for m in markets.markets_by_id(connection, ids) if m.last_day == own_last[m.id]
        ]
        left = prices.last_days(connection, ended, max(own_last.values()))
        markets.set_last_days(connection, {market: left.get(market) for market in ended})
    markets.mark_pending(connection, news.first_days())
