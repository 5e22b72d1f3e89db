"""Store arriving readings as accepted deliveries, and their faulty parts as held ones."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from settlewatch.columns import Flags, Indexes
from settlewatch.prices import expiries, trail
from settlewatch.prices.arrival import Arrival
from settlewatch.prices.faults.faulty_rows import FaultyRows
from settlewatch.prices.faults.products import note_products
from settlewatch.prices.in_force import prices_in_force
from settlewatch.prices.incidents import close_replaced
from settlewatch.prices.keys import keys_of, locate, look_up
from settlewatch.prices.notices import explain_outdated, explain_outranked
from settlewatch.prices.outcomes import (
    NEW,
    OUTCOMES,
    OUTDATED,
    REVISED,
    SKIPPED,
    UNCHANGED,
    Outcomes,
    outcomes_of,
)
from settlewatch.prices.repeats import sent_anew
from settlewatch.prices.values import FINAL_SETTLE, GRADES, Values, add_values
from settlewatch.series.runs import ends_run, first_of_each
from settlewatch.store import checks, deliveries, markets, prices
from settlewatch.store.database import raise_version
from settlewatch.store.deliveries import ACCEPTED, REJECTED, State, StateChange
from settlewatch.store.prices import Expiries

log = logging.getLogger(__name__)


def accept(
    arrival: Arrival,
    rows: Values,
    stored: Values,
    given: Expiries,
    question: FaultyRows | None = None,
) -> None:
    """Store the rows of some readings, in order. `stored` has the accepted values of their days.

    With a `question`, they are a part of one reading that stays in force until someone decides.
    """
    if not len(rows):
        return
    stored = stored.where(stored.day >= rows.day.min())
    outcomes = outcomes_of(rows, np.array(arrival.is_repeat)[rows.origin], stored)
    _count(arrival, rows, outcomes)
    is_kept = outcomes.is_stored | outcomes.is_said_again
    kept = rows.where(is_kept)
    origin, numbers = _add_origins(arrival, kept, outcomes.is_said_again[is_kept], given, question)
    for place in np.flatnonzero(numbers).tolist():
        _name_delivery(arrival, place, int(numbers[place]), ACCEPTED, kept)

    news = replace(rows.where(outcomes.is_stored), origin=origin[outcomes.is_stored[is_kept]])
    _store(arrival, news, rows[_overlapping_prices(arrival, rows, outcomes, stored)])
    expiries.learn(arrival.connection, expiries.given_by(given, numbers))
    close_replaced(arrival, rows, outcomes)
    if (is_outdated := outcomes.outcome == OUTDATED).any():
        _answer_outdated(arrival, rows[is_outdated], outcomes.last_origin[is_outdated])
    if question and len(kept):
        _announce(arrival, int(kept.origin[0]), int(numbers.max()), question)


def set_aside(arrival: Arrival, rows: Values, fault: FaultyRows, given: Expiries) -> None:
    """Store the faulty rows of one reading out of force, as a delivery of their own."""
    place = int(rows.origin[0])
    origin, numbers = _add_origins(arrival, rows, np.zeros(len(rows), np.bool_), given, fault)
    number = int(numbers[place])
    _name_delivery(arrival, place, number, fault.state, rows)
    if fault.kind != "zeros":
        add_values(arrival.connection, replace(rows, origin=origin))
        arrival.receipts[place].skip(f"{fault.state} as delivery {number}", len(rows))
    prices.add_expiries(arrival.connection, expiries.given_by(given, numbers))
    _announce(arrival, place, number, fault)


def _answer_outdated(arrival: Arrival, rows: Values, revised_by: Indexes) -> None:
    """`rows` are prices of repeated files, each with the origin that has revised it since."""
    for place in np.unique(rows.origin).tolist():
        is_own = rows.origin == place
        revisers = deliveries.with_origins(arrival.connection, np.unique(revised_by[is_own]))
        # Loading a file and then its revision once more, as `ingest *.csv` does, means no change.
        revisers = [each for each in revisers if each.digest not in arrival.digests[place + 1 :]]
        if revisers and (earlier := sent_anew(arrival, place)):
            reason = (
                f"It repeats delivery {earlier.id}, which delivery {revisers[-1].id} has revised"
                " since. Accept it if the source means to take that revision back."
            )
            own = rows[is_own]
            del arrival.receipts[place].skipped[SKIPPED[OUTDATED]]
            fault = FaultyRows("reverted", reason, np.ones(len(own), np.bool_))
            set_aside(arrival, own, fault, Expiries.unknown(0))
        elif revisers:
            explain_outdated(arrival, place, revisers)


def _name_delivery(arrival: Arrival, place: int, number: int, state: State, rows: Values) -> None:
    receipt = arrival.receipts[place]
    if receipt.delivery is None:
        receipt.delivery, receipt.state = number, state
    if arrival.readings[place].products:
        note_products(arrival, place, rows.market[rows.origin == place].tolist(), number)


def _announce(arrival: Arrival, place: int, number: int, fault: FaultyRows) -> None:
    """Tell the audit trail, the sender and the log about a faulty delivery."""
    connection, receipt = arrival.connection, arrival.receipts[place]
    delivery = deliveries.find_delivery(connection, number)
    assert delivery is not None
    if fault.state == ACCEPTED:
        trail.note_decision(
            connection, delivery, arrival.now, trail.PROGRAM, "questioned", fault.reason
        )
        what = f"in force but questioned; `settlewatch deliveries reject {number}` takes it out"
    else:
        change = StateChange(number, arrival.now, fault.state, trail.PROGRAM, fault.reason, None)
        trail.set_state(connection, delivery, change)
        what = fault.state
    raise_version(connection)
    receipt.notices.append(f"Delivery {number} is {what}. {fault.reason}")
    receipt.is_refused |= fault.kind == "product"
    if arrival.by is None:
        event = "delivery_questioned" if fault.state == ACCEPTED else f"delivery_{fault.state}"
        extra = {"event": event, "source": arrival.source}
        log.warning("%s: %s", receipt.file, receipt.notices[-1], extra=extra)


def _count(arrival: Arrival, rows: Values, outcomes: Outcomes) -> None:
    kinds = len(OUTCOMES)
    counts = np.bincount(
        rows.origin * kinds + outcomes.outcome, minlength=kinds * len(arrival.receipts)
    )
    counts = counts.reshape(-1, kinds)
    for place in np.flatnonzero(counts.any(axis=1)).tolist():
        receipt, own = arrival.receipts[place], counts[place].tolist()
        receipt.new += own[NEW]
        receipt.unchanged += own[UNCHANGED]
        receipt.revised += own[REVISED]
        for outcome, reason in SKIPPED.items():
            if own[outcome]:
                receipt.skip(reason, own[outcome])


def _add_origins(
    arrival: Arrival,
    rows: Values,
    is_said_again: Flags,
    given: Expiries,
    fault: FaultyRows | None,
) -> tuple[Indexes, Indexes]:
    """Record a delivery for each reading in `rows`.

    Returns each row's origin, and each reading's delivery or 0.
    """
    slot = rows.origin * GRADES + rows.grade
    is_used = np.bincount(slot, minlength=GRADES * len(arrival.readings)) > 0
    ids = deliveries.last_origin(arrival.connection) + np.cumsum(is_used)
    numbers = np.zeros(len(arrival.readings), np.int64)
    places = np.unique(np.flatnonzero(is_used) // GRADES)
    order = np.argsort(rows.origin, kind="stable") if len(places) > 1 else None
    ends = np.cumsum(np.bincount(rows.origin)).tolist()
    origins = []
    for place in places.tolist():
        at = slice(None) if order is None else order[ends[place - 1] if place else 0 : ends[place]]
        own, said_again = rows[at], is_said_again[at]
        grades = np.flatnonzero(is_used[place * GRADES : (place + 1) * GRADES]).tolist()
        numbers[place] = ids[place * GRADES + grades[0]]
        common = _description(arrival, place, own, fault) | {"number": int(numbers[place])}
        told = expiries.packed(given[given.delivery_id == place]) if len(given) else b""
        origins += [
            common
            | {"id": int(ids[place * GRADES + grade]), "final": bool(grade & 1)}
            | {"is_settle": grade >= FINAL_SETTLE - 1, "expiries": told * (grade == grades[0])}
            | {"repeats": deliveries.pack(own.key[said_again & (own.grade == grade)])}
            for grade in grades
        ]
    deliveries.add_origins(arrival.connection, origins)
    return ids[slot], numbers


def _description(
    arrival: Arrival, place: int, rows: Values, fault: FaultyRows | None
) -> dict[str, Any]:
    described = {
        "source_id": arrival.source_id,
        "file": arrival.file(place),
        "digest": arrival.digests[place],
        "arrived_at": arrival.now,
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
        "part_of": arrival.receipts[place].delivery,
        "awaited": None if fault.state == REJECTED else deliveries.pack(np.unique(rows.curve)),
    }


def _overlapping_prices(
    arrival: Arrival, rows: Values, outcomes: Outcomes, stored: Values
) -> Indexes:
    """The last row of each price whose value in force is worth looking up.

    A polled source is left its daily business of outranking others and of making prices final.
    """
    if arrival.by is None:
        chosen = np.flatnonzero(outcomes.replaces_final)
    else:
        corrected = checks.active_checks(
            arrival.connection, arrival.names, first_day=int(rows.day.min())
        )
        chosen = np.flatnonzero(outcomes.is_stored)
        taken = stored.key, np.sort(keys_of(corrected[corrected["corrects"] > 0]))
        chosen = chosen[np.logical_or(*(locate(keys, rows.key[chosen])[1] for keys in taken))]
    return chosen[ends_run(rows.key[chosen])]


def _store(arrival: Arrival, news: Values, overlapping: Values) -> None:
    if not len(news):
        return
    connection, since = arrival.connection, overlapping.first_days()
    until = int(overlapping.day.max(initial=0))
    before = prices_in_force(connection, arrival.settings, since, until).prices if since else None
    add_values(connection, news)
    last_days = news.last_days()
    markets.note_prices(connection, news.counts(), last_days)
    markets.mark_pending(connection, news.first_days())
    raise_version(connection)
    known = arrival.last_days
    known.update({market: max(day, known.get(market, day)) for market, day in last_days.items()})
    if before is None:
        return

    after = prices_in_force(connection, arrival.settings, since, until).prices
    trail.note_changes(
        connection,
        trail.changes_between(before, after, overlapping),
        arrival.now,
        arrival.by or arrival.source,
        "revised",
        lambda at: trail.title(
            arrival.receipts[at].delivery, arrival.readings[at].name, arrival.source
        ),
    )
    if arrival.by is not None:
        winner = look_up(after.key, after.source, overlapping.key, arrival.source_id)
        is_beaten = winner != arrival.source_id
        is_beaten &= look_up(after.key, after.settle, overlapping.key, np.nan) != overlapping.settle
        explain_outranked(arrival, overlapping.origin[is_beaten], winner[is_beaten])
