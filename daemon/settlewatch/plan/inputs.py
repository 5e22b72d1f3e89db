"""Read what the planner is given: the live series' exposures, and the ranked doubts."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
from sqlalchemy import Connection

from settlewatch.assessment.doubts import read_doubts
from settlewatch.assessment.newest import newest_windows
from settlewatch.columns import Flags, Indexes
from settlewatch.context import Context
from settlewatch.evidence.doubts import Doubts, Fault
from settlewatch.evidence.suspects import flagged
from settlewatch.games import Band
from settlewatch.plan import items
from settlewatch.plan.choice.appraisal import appraise
from settlewatch.plan.choice.exposures import Exposures, WindowStack
from settlewatch.plan.choice.ranking import Ranking, rank_doubts
from settlewatch.plan.choice.worklist import Budget
from settlewatch.plan.unpriced import unpriced_holdings
from settlewatch.portfolio.watchlist import Watchlist
from settlewatch.prices.keys import price_keys
from settlewatch.store.checks import PriceKey
from settlewatch.store.database import secret

_FEW_SERIES = 200  # so few that one batch of them all is quicker than several of some


@dataclass(frozen=True)
class PlanInputs:
    """Everything that a list is chosen from. Markets are numbered by their ids."""

    watchlist: Watchlist
    places: Indexes
    """Where each series of `exposures` stands on the watchlist."""
    exposures: Exposures
    ranking: Ranking
    is_unpriced: Flags
    """For each doubt, whether it comes from the positions and not from the evidence."""


def read_inputs(
    context: Context, connection: Connection, watchlist: Watchlist, band: Band
) -> PlanInputs:
    unpriced = unpriced_holdings(watchlist)
    market_ids = watchlist.figures.market_id
    is_wanted = watchlist.is_live | (watchlist.is_watched & np.isin(market_ids, unpriced.market))
    places = np.flatnonzero(is_wanted)

    found = read_doubts(connection)
    found = found[np.isin(found.market, market_ids[watchlist.is_live])]
    found = found[~np.isin(_keys(found), _keys(unpriced))]
    doubts = Doubts.joined([found, unpriced])
    unanswered = np.flatnonzero(~_is_confirmed_missing(context, connection, doubts))
    doubts, is_unpriced = doubts[unanswered], unanswered >= len(found)

    exposures = _exposures(context, connection, watchlist, places).ignoring_breaks(doubts)
    appraisal = appraise(doubts, exposures, Budget.of(context.settings.plan).replayed_doubts)
    appraisal.is_held[is_unpriced] = True
    _, firsts = np.unique(exposures.market, return_index=True)
    source_sizes = Counter(watchlist.figures.source_id[places[firsts]].tolist())
    is_flagged = flagged(doubts, band, secret(connection))
    ranking = rank_doubts(doubts, appraisal, is_flagged, source_sizes, exposures.daily_money)
    return PlanInputs(watchlist, places, exposures, ranking, is_unpriced)


def _exposures(
    context: Context, connection: Connection, watchlist: Watchlist, places: Indexes
) -> Exposures:
    figures, is_planned = watchlist.figures, watchlist.is_planned
    return Exposures(
        market=figures.market_id[places],
        contract=figures.contract[places],
        is_held=watchlist.is_held[places],
        value=watchlist.value_per_point[places],
        residual=np.where(is_planned, watchlist.move(figures.residual_loss), 0)[places],
        after_best=np.where(is_planned, watchlist.move(figures.residual_after_best), np.nan)[
            places
        ],
        mean_move=figures.mean_move[places],
        load=_WindowLoader(context, connection, watchlist, places),
    )


class _WindowLoader:
    """Works out each series' window at most once while a list is chosen."""

    def __init__(
        self, context: Context, connection: Connection, watchlist: Watchlist, places: Indexes
    ) -> None:
        self._work_out = partial(newest_windows, context, connection, watchlist)
        self._places, self._market_ids = places, watchlist.figures.market_id
        self._is_due, self._stacks = watchlist.is_planned[places], list[WindowStack]()
        self._takes_all = len(places) <= _FEW_SERIES and not any(
            watchlist.settings.method(watchlist.keys[at]).model.is_slow for at in places.tolist()
        )

    def __call__(self, series: Indexes) -> list[WindowStack]:
        due = np.flatnonzero(self._is_due) if self._takes_all else series[self._is_due[series]]
        self._is_due[due] = False
        for group in self._work_out(self._places[due]):
            own = self._places.searchsorted(group.places), self._market_ids[group.places]
            method = group.method
            self._stacks.append(WindowStack(*own, group.windows, method.model, method.threat))
        parts = ((stack, np.isin(stack.series, series)) for stack in self._stacks)
        return [stack.rows(is_wanted) for stack, is_wanted in parts if is_wanted.any()]


def _keys(doubts: Doubts) -> Indexes:
    return price_keys(doubts.market, doubts.day, doubts.contract)


def _is_confirmed_missing(context: Context, connection: Connection, doubts: Doubts) -> Flags:
    """The evidence sees checks only on prices that exist, so this answer is looked up here."""
    at = np.flatnonzero(doubts.kind == Fault.MISSING)
    named = np.column_stack((doubts.market[at], doubts.contract[at], doubts.day[at])).tolist()
    keys = [PriceKey(*each) for each in named]
    records = items.price_records(connection, context.settings, set(keys))
    is_confirmed = np.zeros(len(doubts), np.bool_)
    is_confirmed[at] = [records[key].covering_check is not None for key in keys]
    return is_confirmed
