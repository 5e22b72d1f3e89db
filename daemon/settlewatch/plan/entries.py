"""What an item of the list says: its money, its evidence, and one sentence."""

from functools import cached_property
from typing import Any

import numpy as np
from sqlalchemy import Connection

from settlewatch.contracts import contract_label
from settlewatch.evidence.doubts import CERTAIN, Fault
from settlewatch.evidence.reasons import sentence, witness_names
from settlewatch.figures import known
from settlewatch.plan.choice.effects import Effect
from settlewatch.plan.choice.exposures import Price
from settlewatch.plan.choice.reasons import EXPOSURE, SPOT, SUSPECT, UNUSUAL
from settlewatch.plan.inputs import PlanInputs
from settlewatch.portfolio.money import money
from settlewatch.prices.in_force import source_names
from settlewatch.series.runs import offsets_of
from settlewatch.store.markets import market_names
from settlewatch.store.suspects import Flag
from settlewatch.wording import figure_text, price_text

Entry = dict[str, Any]
"""Columns of the `plan_items` table."""

_NO_DOUBT = dict.fromkeys(
    ("fault", "expected", "room", "chance_wrong", "mark_error", "witnesses", "members")
)
_WHOLE_FEED = " across the feed"
_ROUNDING = 1e-6


class Entries:
    """Makes the entries for prices that have been chosen from some inputs."""

    def __init__(self, connection: Connection, inputs: PlanInputs) -> None:
        self._connection, self._inputs, self._ranking = connection, inputs, inputs.ranking
        self._sources = source_names(connection)
        fault_of = inputs.ranking.fault_of
        self._by_fault = np.argsort(fault_of, kind="stable")
        self._fault_starts = offsets_of(np.bincount(fault_of))

    def of_doubt(self, lead: int, effect: Effect | None = None) -> Entry:
        """The entry of a suspect or unusual price, which `lead` names in the ranking."""
        place = self._place_of(self._ranking.price(lead))
        removes = known(effect.removes) if effect else None
        return self._common(place) | self.evidence(lead) | {"removes": removes}

    def of_exposure_item(self, effect: Effect) -> Entry:
        entry, unit = self._of_check(effect), self._inputs.watchlist.holdings.unit
        removed, residual = figure_text(effect.removes), figure_text(effect.removes_from)
        if effect.removes_from < (entry["residual_exposure"] or 0) * (1 - _ROUNDING):
            what = f"the {residual} {unit} of exposure that this market's earlier items leave"
        else:
            what = f"this market's residual exposure of {residual} {unit}"
        detail = f"{_hidden_error(effect)} A check takes {removed} off {what}."
        return entry | {"reason": EXPOSURE, "detail": detail}

    def of_spot_check(self, effect: Effect, chance: float) -> Entry:
        odds = f"1 in {1 / chance:,.0f}" if chance <= 1 / 3 else f"a chance of {chance:.0%}"
        why = f"Drawn at random ({odds}), so that nobody can know which prices are safe."
        if chance >= 1 - _ROUNDING:
            why = "The only price left that is worth a spot check."
        detail = f"{why} {_hidden_error(effect)}"
        stake = known(float(money(self._inputs.exposures.value[effect.series], effect.shift)))
        own = {"reason": SPOT, "detail": detail, "probability": chance, "stake": stake}
        return self._of_check(effect) | own

    def evidence(self, lead: int) -> Entry:
        """The columns that say why a price is in doubt. Its stake is that of its whole fault."""
        ranking, doubts = self._ranking, self._ranking.doubts
        fault = ranking.fault_of[lead]
        members = self._by_fault[self._fault_starts[fault] : self._fault_starts[fault + 1]]
        mark_errors, is_suspect = ranking.appraisal.mark_error, ranking.is_suspect[lead]
        is_known = ~np.isnan(mark_errors[members])
        marked = np.count_nonzero(mark_errors[members] > 0)
        scope = f" At stake is the sum over {marked:,} held prices." * bool(marked > 1)
        return {
            "reason": SUSPECT if is_suspect else UNUSUAL,
            "fault": self._fault(lead) if is_suspect else None,
            "detail": self._sentence(lead) + scope,
            "stake": float(mark_errors[members[is_known]].sum()) if is_known.any() else None,
            "mark_error": known(mark_errors[lead]),
            "expected": known(doubts.expected[lead]),
            "room": known(doubts.room[lead]),
            "chance_wrong": known(doubts.chance_wrong[lead]),
            "witnesses": witness_names(doubts, lead, self._market_name, self._source_name),
            "members": len(members),
        }

    def flags(self) -> list[Flag]:
        """Every price of every suspect fault."""
        doubts = self._ranking.doubts
        return [
            Flag(
                *self._ranking.price(at),
                known(doubts.settle[at]),
                self._fault(at),
                bool(doubts.score[at] >= CERTAIN),
            )
            for at in np.flatnonzero(self._ranking.is_suspect).tolist()
        ]

    def _of_check(self, effect: Effect) -> Entry:
        amounts = dict.fromkeys(("stake", "removes"), known(effect.removes))
        return self._common(int(self._inputs.places[effect.series])) | amounts

    def _common(self, place: int) -> Entry:
        watchlist = self._inputs.watchlist
        return _NO_DOUBT | {
            "series_id": int(watchlist.ids[place]),
            "probability": None,
            "exposure": known(watchlist.exposure[place]),
            "residual_exposure": known(watchlist.residual_exposure[place]),
        }

    def _place_of(self, price: Price) -> int:
        """The watchlist's place of the series that follows a contract, or else its market."""
        exposures = self._inputs.exposures
        own = np.flatnonzero(exposures.market == price.market)
        return int(self._inputs.places[own[np.argmax(exposures.contract[own] == price.contract)]])

    def _fault(self, doubt: int) -> str:
        name = Fault(self._ranking.doubts.kind[doubt]).name.lower()
        return name + _WHOLE_FEED * bool(self._ranking.markets[doubt] > 1)

    def _sentence(self, lead: int) -> str:
        doubts, markets = self._ranking.doubts, int(self._ranking.markets[lead])
        if not self._inputs.is_unpriced[lead]:
            text = sentence(doubts, lead, self._market_name, self._source_name, markets)
            is_blind = np.isnan(doubts.expected[lead]) and not self._ranking.is_suspect[lead]
            return text + " An error here would not show." * bool(is_blind)
        held = contract_label(int(doubts.contract[lead])) or "This market"
        last = known(doubts.figure[lead])
        since = "it has never had one" if last is None else f"its last was {price_text(last)}"
        others = f" Its source has settles missing in {markets:,} markets." * (markets > 1)
        return f"{held} is held, but has no settle for this date; {since}.{others}"

    def _market_name(self, market_id: int) -> str:
        return self._market_names[market_id]

    @cached_property
    def _market_names(self) -> dict[int, str]:
        """Those of the watchlist, and of any other market that is a witness."""
        watchlist, related = self._inputs.watchlist, self._ranking.doubts.related
        ids = watchlist.figures.market_id
        others = related[(related >= 0) & ~np.isin(related, ids)]
        names = market_names(self._connection, np.unique(others).tolist()) if len(others) else {}
        return names | dict(zip(ids.tolist(), watchlist.markets, strict=True))

    def _source_name(self, source_id: int) -> str:
        return self._sources[source_id]


def _hidden_error(effect: Effect) -> str:
    why = ", since it links two contracts at a roll" * effect.links_contracts
    return (
        f"An error of {_rough(effect.hidden_error)} would not stand out, and would move the"
        f" forecast by {_rough(effect.shift)}{why}."
    )


def _rough(size: float) -> str:
    return price_text(float(f"{size:.2g}"))
