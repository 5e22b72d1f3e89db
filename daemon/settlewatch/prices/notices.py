"""What to tell someone whose file did not put its prices in force."""

import logging

import numpy as np

from settlewatch.columns import Indexes
from settlewatch.prices.batch import Batch
from settlewatch.prices.in_force import ANALYST, source_names
from settlewatch.store import deliveries
from settlewatch.store.deliveries import ACCEPTED, Delivery
from settlewatch.wording import counted, first_few

log = logging.getLogger(__name__)


def explain_outranked(batch: Batch, places: Indexes, winners: Indexes) -> None:
    """Each entry is a price of the reading at that place, and the source that outranks it."""
    names = source_names(batch.connection) | {ANALYST: "an analyst's correction"}
    for place in np.unique(places).tolist():
        own, receipt = winners[places == place], batch.receipts[place]
        receipt.not_in_force = len(own)
        rivals = first_few([names[source] for source in np.unique(own).tolist()])
        receipt.notices.append(
            f"Stored but not in force: {counted(len(own), 'price')}, outranked by {rivals}."
        )


def explain_outdated(batch: Batch, places: Indexes, portions: Indexes) -> None:
    """Each entry is a price of a file that is loaded again, and the portion that has revised it."""
    for place in np.unique(places).tolist():
        own, receipt = portions[places == place], batch.receipts[place]
        revisers = deliveries.with_portions(batch.connection, np.unique(own))
        # Loading a file and then its revision once more, as `ingest *.csv` does, means no change.
        revisers = [each for each in revisers if each.digest not in batch.digests[place + 1 :]]
        if revisers:
            named = first_few([f"delivery {each.id} ({each.file})" for each in revisers])
            receipt.is_refused = True
            receipt.notices.append(
                f"Nothing changed: these prices were loaded before, and {named} has revised them"
                f" since. To put them back, run `settlewatch deliveries reject {revisers[-1].id}`,"
                " or `ingest` this file with --again."
            )
            if batch.by is None:
                extra = {"event": "delivery_repeated", "source": batch.source}
                log.info("%s: %s", receipt.file, receipt.notices[-1], extra=extra)


def explain_repeat(batch: Batch, place: int, known: list[Delivery]) -> None:
    """Point a repeated file's receipt to the delivery that it was, and to that delivery's parts."""
    receipt, first = batch.receipts[place], known[0]
    receipt.delivery, receipt.state = first.id, first.state
    for each in known:
        if each.state != ACCEPTED:
            receipt.is_refused |= each is first or each.fault == "product"
            receipt.notices.append(
                f"This came before as delivery {each.id}, which is {each.state}."
                + (f" {each.reason}" if each.reason else "")
                + f" `settlewatch deliveries accept {each.id}` puts it in force."
            )
