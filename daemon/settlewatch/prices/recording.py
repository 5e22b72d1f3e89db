"""Store arriving readings as accepted deliveries, and their faulty parts as held ones."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from settlewatch.columns import Flags, Indexes
from settlewatch.prices import expiries, trail
from settlewatch.prices.batch import Batch
from settlewatch.prices.fates import FATES, NEW, OUTDATED, REVISED, SKIPPED, UNCHANGED, Fates, judge
from settlewatch.prices.faults.found import Fault
from settlewatch.prices.faults.products import note_products
from settlewatch.prices.in_force import prices_in_force
from settlewatch.prices.incidents import close_replaced
from settlewatch.prices.keys import keys_of, locate, look_up
from settlewatch.prices.notices import explain_outdated, explain_outranked
from settlewatch.prices.values import FINAL_SETTLE, GRADES, Values, add_values
from settlewatch.series.runs import ends_run, first_of_each
from settlewatch.store import checks, deliveries, markets, prices
from settlewatch.store.database import raise_version
from settlewatch.store.deliveries import ACCEPTED, REJECTED, State, StateChange
from settlewatch.store.prices import Expiries

log = logging.getLogger(__name__)


def accept(
    batch: Batch, rows: Values, stored: Values, given: Expiries, doubt: Fault | None = None
) -> None:
    """Store the rows of some readings, in order. `stored` has the accepted values of their days.

    With a `doubt`, they are a part of one reading that stays in force until someone decides.
    """
    if not len(rows):
        return
    fates = judge(rows, np.array(batch.is_repeat)[rows.portion], stored)
    _count(batch, rows, fates)
    is_kept = fates.is_stored | fates.is_said_again
    kept = rows.where(is_kept)
    portion, numbers = _add_portions(batch, kept, fates.is_said_again[is_kept], given, doubt)
    for place in np.flatnonzero(numbers).tolist():
        _name_delivery(batch, place, int(numbers[place]), ACCEPTED, kept)

    news = replace(rows.where(fates.is_stored), portion=portion[fates.is_stored[is_kept]])
    _store(batch, news, rows[_contested(batch, rows, fates, stored)])
    expiries.learn(batch.connection, expiries.given_by(given, numbers))
    close_replaced(batch, rows, fates)
    if (is_outdated := fates.fate == OUTDATED).any():
        explain_outdated(batch, rows.portion[is_outdated], fates.last_portion[is_outdated])
    if doubt and len(kept):
        _announce(batch, int(kept.portion[0]), int(numbers.max()), doubt)


def set_aside(batch: Batch, rows: Values, fault: Fault, given: Expiries) -> None:
    """Store the faulty rows of one reading out of force, as a delivery of their own."""
    place = int(rows.portion[0])
    portion, numbers = _add_portions(batch, rows, np.zeros(len(rows), np.bool_), given, fault)
    number = int(numbers[place])
    _name_delivery(batch, place, number, fault.state, rows)
    if fault.kind != "zeros":
        add_values(batch.connection, replace(rows, portion=portion))
        batch.receipts[place].skip(f"{fault.state} as delivery {number}", len(rows))
    prices.add_expiries(batch.connection, expiries.given_by(given, numbers))
    _announce(batch, place, number, fault)


def _name_delivery(batch: Batch, place: int, number: int, state: State, rows: Values) -> None:
    receipt = batch.receipts[place]
    if receipt.delivery is None:
        receipt.delivery, receipt.state = number, state
    if batch.readings[place].products:
        note_products(batch, place, rows.market[rows.portion == place].tolist(), number)


def _announce(batch: Batch, place: int, number: int, fault: Fault) -> None:
    """Tell the audit trail, the sender and the log about a faulty delivery."""
    connection, receipt = batch.connection, batch.receipts[place]
    delivery = deliveries.find_delivery(connection, number)
    assert delivery is not None
    if fault.state == ACCEPTED:
        trail.note_decision(connection, delivery, batch.now, trail.PROGRAM, "doubted", fault.reason)
        what = f"in force but in doubt; `settlewatch deliveries reject {number}` takes it out"
    else:
        change = StateChange(number, batch.now, fault.state, trail.PROGRAM, fault.reason, None)
        trail.set_state(connection, delivery, change)
        what = fault.state
    raise_version(connection)
    receipt.notices.append(f"Delivery {number} is {what}. {fault.reason}")
    receipt.is_refused |= fault.kind == "product"
    if batch.by is None:
        event = "delivery_doubted" if fault.state == ACCEPTED else f"delivery_{fault.state}"
        extra = {"event": event, "source": batch.source}
        log.warning("%s: %s", receipt.file, receipt.notices[-1], extra=extra)


def _count(batch: Batch, rows: Values, fates: Fates) -> None:
    kinds = len(FATES)
    counts = np.bincount(rows.portion * kinds + fates.fate, minlength=kinds * len(batch.receipts))
    counts = counts.reshape(-1, kinds)
    for place in np.flatnonzero(counts.any(axis=1)).tolist():
        receipt, own = batch.receipts[place], counts[place].tolist()
        receipt.new += own[NEW]
        receipt.unchanged += own[UNCHANGED]
        receipt.revised += own[REVISED]
        for fate, reason in SKIPPED.items():
            if own[fate]:
                receipt.skip(reason, own[fate])


def _add_portions(
    batch: Batch,
    rows: Values,
    is_said_again: Flags,
    given: Expiries,
    fault: Fault | None,
) -> tuple[Indexes, Indexes]:
    """Record a delivery for each reading in `rows`.

    Returns each row's portion, and each reading's delivery or 0.
    """
    slot = rows.portion * GRADES + rows.grade
    is_used = np.bincount(slot, minlength=GRADES * len(batch.readings)) > 0
    ids = deliveries.last_portion(batch.connection) + np.cumsum(is_used)
    numbers = np.zeros(len(batch.readings), np.int64)
    places = np.unique(np.flatnonzero(is_used) // GRADES)
    order = np.argsort(rows.portion, kind="stable") if len(places) > 1 else None
    ends = np.cumsum(np.bincount(rows.portion)).tolist()
    portions = []
    for place in places.tolist():
        at = slice(None) if order is None else order[ends[place - 1] if place else 0 : ends[place]]
        own, said_again = rows[at], is_said_again[at]
        grades = np.flatnonzero(is_used[place * GRADES : (place + 1) * GRADES]).tolist()
        numbers[place] = ids[place * GRADES + grades[0]]
        common = _description(batch, place, own, fault) | {"number": int(numbers[place])}
        told = expiries.packed(given[given.delivery_id == place]) if len(given) else b""
        portions += [
            common
            | {"id": int(ids[place * GRADES + grade]), "final": bool(grade & 1)}
            | {"is_settle": grade >= FINAL_SETTLE - 1, "expiries": told * (grade == grades[0])}
            | {"repeats": deliveries.pack(own.key[said_again & (own.grade == grade)])}
            for grade in grades
        ]
    deliveries.add_portions(batch.connection, portions)
    return ids[slot], numbers


def _description(batch: Batch, place: int, rows: Values, fault: Fault | None) -> dict[str, Any]:
    described = {
        "source_id": batch.source_id,
        "file": batch.file(place),
        "digest": batch.digests[place],
        "arrived_at": batch.now,
        "price_count": len(rows),
        "first_day": int(rows.day.min()),
        "last_day": int(rows.day.max()),
        "markets": deliveries.pack(rows.market[first_of_each(rows.market)]),
    }
    if fault is None:
        return described
    return described | {
        "fault": fault.kind,
        "reason": fault.reason,
        "factor": fault.factor,
        "part_of": batch.receipts[place].delivery,
        "awaited": None if fault.state == REJECTED else deliveries.pack(np.unique(rows.curve)),
    }


def _contested(batch: Batch, rows: Values, fates: Fates, stored: Values) -> Indexes:
    """The last row of each price whose fate in force is worth looking up.

    A polled source is left its daily business of outranking others and of making prices final.
    """
    if batch.by is None:
        chosen = np.flatnonzero(fates.replaces_final)
    else:
        corrected = checks.active_checks(
            batch.connection, batch.names, first_day=int(rows.day.min())
        )
        chosen = np.flatnonzero(fates.is_stored)
        taken = stored.key, np.sort(keys_of(corrected[corrected["corrects"] > 0]))
        chosen = chosen[np.logical_or(*(locate(keys, rows.key[chosen])[1] for keys in taken))]
    return chosen[ends_run(rows.key[chosen])]


def _store(batch: Batch, news: Values, contested: Values) -> None:
    if not len(news):
        return
    connection, since = batch.connection, contested.first_days()
    until = int(contested.day.max(initial=0))
    before = prices_in_force(connection, batch.settings, since, until).prices if since else None
    add_values(connection, news)
    last_days = news.last_days()
    markets.note_prices(connection, news.counts(), last_days)
    markets.mark_pending(connection, news.first_days())
    raise_version(connection)
    known = batch.last_days
    known.update({market: max(day, known.get(market, day)) for market, day in last_days.items()})
    if before is None:
        return

    after = prices_in_force(connection, batch.settings, since, until).prices
    trail.note_changes(
        connection,
        trail.changes_between(before, after, contested),
        batch.now,
        batch.by or batch.source,
        "revised",
        lambda at: trail.title(batch.receipts[at].delivery, batch.readings[at].name, batch.source),
    )
    if batch.by is not None:
        winner = look_up(after.key, after.source, contested.key, batch.source_id)
        is_beaten = winner != batch.source_id
        is_beaten &= look_up(after.key, after.settle, contested.key, np.nan) != contested.settle
        explain_outranked(batch, contested.portion[is_beaten], winner[is_beaten])
