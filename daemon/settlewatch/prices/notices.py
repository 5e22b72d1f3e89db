"""What to tell someone whose file did not put its prices in force."""

import logging

import numpy as np

from settlewatch.columns import Indexes
from settlewatch.prices.arrival import Arrival
from settlewatch.prices.in_force import ANALYST, source_names
from settlewatch.store.deliveries import ACCEPTED, Delivery
from settlewatch.wording import counted, first_few

log = logging.getLogger(__name__)


def explain_outranked(arrival: Arrival, places: Indexes, winners: Indexes) -> None:
    """Each entry is a price of the reading at that place, and the source that outranks it."""
    names = source_names(arrival.connection) | {ANALYST: "an analyst's correction"}
    for place in np.unique(places).tolist():
        own, receipt = winners[places == place], arrival.receipts[place]
        receipt.not_in_force = len(own)
        rivals = first_few([names[source] for source in np.unique(own).tolist()])
        receipt.notices.append(
            f"Stored but not in force: {counted(len(own), 'price')}, outranked by {rivals}."
        )


def explain_outdated(arrival: Arrival, place: int, revisers: list[Delivery]) -> None:
    """Say how to put back a file that was loaded again after these deliveries revised it."""
    receipt = arrival.receipts[place]
    named = first_few([f"delivery {each.id} ({each.file})" for each in revisers])
    receipt.is_refused = True
    receipt.notices.append(
        f"Nothing changed: these prices were loaded before, and {named} has revised them"
        f" since. To put them back, run `settlewatch deliveries reject {revisers[-1].id}`,"
        " or `ingest` this file with --again."
    )
    if arrival.by is None:
        extra = {"event": "delivery_repeated", "source": arrival.source}
        log.warning("%s: %s", receipt.file, receipt.notices[-1], extra=extra)


def explain_repeat(arrival: Arrival, place: int, known: list[Delivery]) -> None:
    """Point a repeated file's receipt to the delivery that it was, and to that delivery's parts."""
    receipt, first = arrival.receipts[place], known[0]
    receipt.delivery, receipt.state = first.id, first.state
    for each in known:
        if each.state != ACCEPTED:
            receipt.is_refused |= each is first or each.fault == "product"
            receipt.notices.append(
                f"This came before as delivery {each.id}, which is {each.state}."
                + (f" {each.reason}" if each.reason else "")
                + f" `settlewatch deliveries accept {each.id}` puts it in force."
            )
