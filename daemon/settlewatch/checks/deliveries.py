"""Accept and reject deliveries. The page, the API and the command line all come here."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.days import FIRST_DAY, to_date
from settlewatch.errors import Conflict
from settlewatch.prices import trail
from settlewatch.prices.deliveries import require_delivery
from settlewatch.prices.states import change_state
from settlewatch.prices.unrecorded_repeats import describe_old_deliveries
from settlewatch.prices.values import read_values
from settlewatch.signatures import Signature
from settlewatch.store import deliveries, plans
from settlewatch.store.database import raise_version
from settlewatch.store.deliveries import ACCEPTED, HELD, REJECTED, Delivery, State, StateChange
from settlewatch.wording import counted, first_few

Action = Literal["accept", "reject"]

_STATES: dict[Action, State] = {"accept": ACCEPTED, "reject": REJECTED}
# Once one of these has come, the source's next files are held for the same reason.
_LASTING = ("unit", "product", "weekend", "swapped", "shifted")


@dataclass(frozen=True)
class DeliveryDecision:
    """What came of accepting or rejecting a delivery."""

    id: int
    state: State
    """The delivery's state now, which a mere proposal leaves as it was."""
    sentence: str
    is_proposal: bool = False
    prices_changed: int = 0
    """The prices in force that changed, came or went."""


def decide_on_delivery(
    context: Context,
    delivery_id: int,
    action: Action,
    signature: Signature,
    seen: State | None = None,
) -> DeliveryDecision:
    """Where corrections need a second person, the first only proposes and the second decides.

    `seen` is the state that the person was shown, so that nobody overrules a colleague unawares.
    """
    wanted = _STATES[action]
    with context.store.write() as connection:
        delivery = require_delivery(connection, delivery_id)
        if seen and delivery.state not in (seen, wanted):
            raise Conflict(_decided_meanwhile(connection, delivery))
        if delivery.state == wanted and not delivery.is_questioned:
            return _leave(context, connection, delivery, signature)
        if context.settings.checks.second_approval:
            if delivery.proposed_state != wanted:
                return _propose(context, connection, delivery, action, signature)
            if signature.is_by(delivery.proposed_by):
                raise Conflict(f"Someone other than its proposer must {action} this delivery.")
        decision = _decide(context, connection, delivery, wanted, signature)
    if ACCEPTED in (delivery.state, wanted):
        # Imported here because it loads Numba, which a refusal or a proposal need not wait for.
        from settlewatch.assessment.assess import assess_waiting

        assess_waiting(context)
    return decision


def revise_todays_list(context: Context) -> None:
    """Take the items of rejected prices off the list at once, where no daemon may be running."""
    from settlewatch.plan.issuing import update_plan  # loads Numba

    with context.store.read() as connection:
        plan = plans.find_plan(connection)
    if plan and to_date(plan.day) >= context.local_now().date():
        update_plan(context)


def _decided_meanwhile(connection: Connection, delivery: Delivery) -> str:
    told = [
        f" by {last.actor}" + (f" (“{last.note}”)" if last.note else "")
        for last in deliveries.state_changes(connection, delivery.id)[-1:]
    ]
    return (
        f"Since you loaded it, delivery {delivery.id} was {delivery.state}{''.join(told)}."
        " Nothing was recorded."
    )


def _leave(
    context: Context, connection: Connection, delivery: Delivery, signature: Signature
) -> DeliveryDecision:
    """Asking for the state that a delivery has turns down any proposal to change it."""
    sentence = f"Delivery {delivery.id} is already {delivery.state}."
    if delivery.proposed_state:
        deliveries.change_delivery(connection, delivery.id, proposed_state=None, proposed_by=None)
        trail.note_decision(
            connection, delivery, context.clock(), signature.by, "kept", signature.note
        )
        raise_version(connection)
        sentence = f"Delivery {delivery.id} stays {delivery.state}, and the proposal is dropped."
    return DeliveryDecision(delivery.id, delivery.state, sentence)


def _propose(
    context: Context,
    connection: Connection,
    delivery: Delivery,
    action: Action,
    signature: Signature,
) -> DeliveryDecision:
    by, verb = signature.by, f"proposed to {action}"
    deliveries.change_delivery(
        connection, delivery.id, proposed_state=_STATES[action], proposed_by=by
    )
    trail.note_decision(connection, delivery, context.clock(), by, verb, signature.note)
    raise_version(connection)
    sentence = f"Proposed to {action} delivery {delivery.id}. A second person must {action} it too."
    return DeliveryDecision(delivery.id, delivery.state, sentence, is_proposal=True)


def _decide(
    context: Context,
    connection: Connection,
    delivery: Delivery,
    wanted: State,
    signature: Signature,
) -> DeliveryDecision:
    unrecorded = describe_old_deliveries(connection, delivery)
    delivery = require_delivery(connection, delivery.id)  # its span of days may have grown
    others = _parts_that_follow(connection, delivery, wanted)
    if wanted == ACCEPTED and delivery.state == HELD:
        others += [(each, wanted) for each in _held_alike(connection, delivery)]
    changed = 0
    for each, state in [(delivery, wanted), *others]:
        cause = None if each is delivery else delivery.id
        change = StateChange(each.id, context.clock(), state, signature.by, signature.note, cause)
        changed += change_state(connection, context.settings, each, change)

    sentence = f"{wanted.capitalize()} delivery {delivery.id}"
    if along := [str(each.id) for each, state in others if state == wanted]:
        sentence += f", and with it {first_few(along, 5)}"
    sentence += f": {counted(changed, 'price')} in force changed."
    if wanted == ACCEPTED and delivery.fault == "unit":
        earliest = min(
            [delivery, *(each for each, _ in others)], key=lambda each: each.first_day or 0
        )
        sentence += f" {earliest.reason}"
    if unrecorded:
        sentence += (
            " An older release kept no record of the prices that a file only repeated. In case"
            " they had any, `ingest` these with --again:"
            f" {first_few([each.file for each in unrecorded])}."
        )
    return DeliveryDecision(delivery.id, wanted, sentence, prices_changed=changed)


def _parts_that_follow(
    connection: Connection, delivery: Delivery, wanted: State
) -> list[tuple[Delivery, State]]:
    """Rejecting a file rejects its parts. Accepting it again gives each its earlier state."""
    if delivery.fault:
        return []
    parts = deliveries.parts_of(connection, delivery.id)
    if wanted == REJECTED:
        return [(part, wanted) for part in parts if part.state != wanted]
    histories = [(part, deliveries.state_changes(connection, part.id)) for part in parts]
    return [
        (part, changes[-2].state)
        for part, changes in histories
        if part.state == REJECTED and changes[-1].cause_id == delivery.id
    ]


def _held_alike(connection: Connection, delivery: Delivery) -> list[Delivery]:
    """The deliveries held for the same lasting change, with no sound prices since it began."""
    if delivery.fault not in _LASTING:
        return []
    own = _markets(connection, delivery)
    alike = [
        each
        for each in deliveries.held_deliveries(connection)
        if (each.source_id, each.fault) == (delivery.source_id, delivery.fault)
        and np.isclose(each.factor or 1, delivery.factor or 1, rtol=0.2)
        and len(own & (theirs := _markets(connection, each))) > len(theirs) / 2
    ]
    first = min(each.first_day or 0 for each in alike)
    since = read_values(connection, dict.fromkeys(own, first))
    last_sound = since.day[since.source == delivery.source_id].max(initial=FIRST_DAY)
    unbroken = [each for each in alike if (each.first_day or 0) > last_sound]
    return [each for each in unbroken if each != delivery] if delivery in unbroken else []


def _markets(connection: Connection, delivery: Delivery) -> set[int]:
    packed = deliveries.origins_of(connection, delivery.id)[0].markets
    return set(deliveries.unpack(packed).tolist())
