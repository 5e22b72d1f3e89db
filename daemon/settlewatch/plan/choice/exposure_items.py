"""Choose the checks that take the most money off the worst case."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from settlewatch.columns import Indexes
from settlewatch.plan.choice.exposures import Exposures, Price, WindowStack

_RIVALS_A_PLACE = 2
_LEAST_RIVALS = 50
_LEAST_GAIN = 0.01  # of `Exposures.daily_money`
_FAVOUR = 1.5  # so a favoured check wins with two thirds of the best gain


class _Offer(NamedTuple):
    gain: float
    queues: "_Queues"
    row: int
    depth: int
    price: Price


def choose_exposure_items(
    exposures: Exposures,
    count: int,
    listed: Sequence[Price],
    most_in_market: int,
    favoured: Sequence[Price] = (),
) -> list[Price]:
    """At most `count` prices, best first, each the best once those before it are verified.

    A `favoured` price is wanted on the list anyway, so it wins if it is nearly the best.
    Series do not affect each other's exposure, so each has its own queue of checks. Only the
    queues whose last offer made the cut are extended, and all of those in one batch.
    """
    if count <= 0:
        return []
    shortlist = _shortlist(exposures, count + len(listed), most_in_market)
    offers = [
        offer
        for stack in exposures.windows(shortlist, listed)
        for offer in _Queues(exposures, stack, favoured).extend(np.arange(len(stack.series)))
    ]
    while True:
        offers.sort(key=lambda offer: -offer.gain)
        accepted = _accept(offers, count, listed, most_in_market)
        exhausted: dict[_Queues, list[int]] = {}
        for offer in accepted:
            if offer.depth == offer.queues.depth[offer.row]:
                exhausted.setdefault(offer.queues, []).append(offer.row)
        if not exhausted:
            return list(dict.fromkeys(offer.price for offer in accepted))
        for queues, rows in exhausted.items():
            offers += queues.extend(np.array(rows))


def _accept(
    offers: Sequence[_Offer], count: int, listed: Sequence[Price], most_in_market: int
) -> list[_Offer]:
    """The leading offers, for `count` distinct prices. Two series may offer the same one."""
    taken, chosen, accepted = Counter(price.market for price in listed), set[Price](), []
    for offer in offers:
        if len(chosen) == count:
            break
        if offer.price not in chosen and taken[offer.price.market] < most_in_market:
            chosen.add(offer.price)
            taken[offer.price.market] += 1
        if offer.price in chosen:
            accepted.append(offer)
    return accepted


def _shortlist(exposures: Exposures, places: int, most_in_market: int) -> Indexes:
    """The series whose best check removes most, without letting one long curve fill the field."""
    gain = exposures.money(exposures.residual - exposures.after_best)
    series = np.flatnonzero(gain > 0)
    series = series[np.lexsort((-gain[series], exposures.market[series]))]
    market = exposures.market[series]
    place_in_market = np.arange(len(series)) - market.searchsorted(market)
    series = series[place_in_market < _RIVALS_A_PLACE * most_in_market]
    keep = max(_LEAST_RIVALS, _RIVALS_A_PLACE * places)
    return np.sort(series[np.argsort(-gain[series], kind="stable")[:keep]])


class _Queues:
    """For each window of a stack, its checks in the order of what they remove."""

    def __init__(self, exposures: Exposures, stack: WindowStack, favoured: Sequence[Price]) -> None:
        self.stack, self.value = stack, exposures.value[stack.series]
        self.least_gain = _LEAST_GAIN * exposures.daily_money
        self.verified = stack.verified.copy()
        self.weight, uses = np.ones(stack.verified.shape), stack.locate(favoured)
        self.weight[uses.row, uses.column] = _FAVOUR
        self.depth = np.zeros(len(stack.series), np.int64)
        self.gain = np.full(len(stack.series), np.inf)

    def extend(self, rows: Indexes) -> list[_Offer]:
        """The next check of each of these windows, where it is worth making."""
        _, moves = self.stack.gains(rows, self.verified[rows])
        gains = self.value[rows, None] * np.nan_to_num(moves) * self.weight[rows]
        columns = gains.argmax(axis=1)
        self.verified[rows, columns] = True
        self.depth[rows] += 1
        # A check is on offer only after the one before it, so it cannot rank above that one.
        self.gain[rows] = np.minimum(self.gain[rows], gains.max(axis=1))
        fields = (each.tolist() for each in (self.gain[rows], rows, self.depth[rows], columns))
        return [
            _Offer(gain, self, row, depth, self.stack.price(row, column))
            for gain, row, depth, column in zip(*fields, strict=True)
            if gain > self.least_gain
        ]
