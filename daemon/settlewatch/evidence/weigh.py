"""The second stage: weigh a batch of markets against their witnesses."""

from dataclasses import dataclass

import numpy as np

from settlewatch.contracts import NO_CONTRACT
from settlewatch.evidence.curves import Curves
from settlewatch.evidence.doubts import CERTAIN, FLOOR, NONE, Doubts, Evidence, Fault
from settlewatch.evidence.examine import Examined
from settlewatch.evidence.gross import is_same_size
from settlewatch.evidence.related import (
    Levels,
    MarketMoves,
    fit_markets,
    judge_moves,
    name_witnesses,
)
from settlewatch.evidence.second_values import SecondValues
from settlewatch.evidence.sources import chance_second_is_right
from settlewatch.evidence.summaries import Summaries, Witnesses, places_of
from settlewatch.evidence.verdicts import Verdicts, judge_prices
from settlewatch.series.panel import Flags, Floats, Indexes
from settlewatch.series.runs import first_of_each, spans

_NOTABLE = 0.02  # the chance from which an older price is reported
_UNDECIDED = 0.2  # a disputed price that is this likely to be the wrong one is suspect
_DISPUTED = 1e3  # its score: above every band, and below a gross fault's
_BEYOND_DOUBT = 6  # times the least large difference
_GAP_DAYS = 31


@dataclass(frozen=True)
class JudgedWindows:
    """The prices of a window, what their witnesses say, and the verdict on each."""

    curves: Curves
    usual: Floats
    moves: MarketMoves
    products: Floats
    levels: Levels
    verdicts: Verdicts

    @classmethod
    def of(
        cls,
        curves: Curves,
        usual: Floats,
        moves: MarketMoves,
        products: Floats,
        *,
        with_later_dates: bool = True,
    ) -> "JudgedWindows":
        """Without later dates, each price is judged as it was on its own day."""
        with np.errstate(all="ignore"):  # what is unknown is NaN throughout
            levels = judge_moves(moves, products)
            verdicts = judge_prices(curves, usual, moves, levels, with_later_dates)
        return cls(curves, usual, moves, products, levels, verdicts)

    def is_reported(self) -> Flags:
        """Every watched newest price, and any other that is notable."""
        curves, verdicts, width = self.curves, self.verdicts, self.usual.shape[1]
        date = curves.cell % width
        is_wanted = curves.is_watched & ((date == width - 1) | (verdicts.score > FLOOR))
        is_wanted |= (verdicts.chance > _NOTABLE) & (curves.is_watched | verdicts.is_alone)
        return np.asarray(is_wanted & (date > 0) & ~curves.verified & ~verdicts.is_answered)

    def doubts(self, prices: Indexes) -> Doubts:
        """The verdicts on these rows of `curves`."""
        curves, verdicts, width = self.curves, self.verdicts, self.usual.shape[1]
        market, date = np.divmod(curves.cell[prices], width)
        is_alone, neighbour = verdicts.is_alone[prices], curves.neighbour[prices]
        later_step = np.full(len(curves) + 1, np.nan)
        later_step[curves.before] = curves.step
        related = name_witnesses(self.moves, self.products, self.levels, market, date)
        return Doubts.of(
            len(prices), market=self.moves.market[market], day=self.moves.day[market, date],
            contract=curves.contract[prices], age=width - 1 - date,
            kind=np.where(is_alone, Fault.CONTRACT, Fault.MARKET), settle=curves.settle[prices],
            expected=curves.settle[prices] - verdicts.error[prices], room=verdicts.room[prices],
            chance_wrong=verdicts.chance[prices], error=verdicts.size[prices],
            score=np.minimum(verdicts.score[prices], _DISPUTED), move=curves.step[prices],
            usual_move=self.usual[market, date], figure=later_step[prices],
            source=curves.source[prices], related=np.where(is_alone[:, None], NONE, related),
            neighbours=np.where(
                is_alone[:, None] & (neighbour >= 0), curves.contract[neighbour], NO_CONTRACT
            ),
        )  # fmt: skip


def weigh(examined: Examined, summaries: Summaries, witnesses: Witnesses) -> Evidence:
    """`summaries` has the batch's markets, their witnesses, and the witnesses of those."""
    curves, width = examined.curves, examined.usual.shape[1]
    moves, products = fit_markets(summaries, witnesses, examined.summaries.market, width)
    judged = JudgedWindows.of(curves, examined.usual, moves, products)
    subtle = judged.doubts(np.flatnonzero(judged.is_reported()))
    disputed = _disputed(judged, examined.second_values)
    is_named = _is_in_stale_run(subtle, examined.gross) | _is_in_wrong_unit(subtle, examined.gross)
    parts = _without_old_gaps(examined), disputed, subtle[~is_named]
    kept, verdicts = curves.cell % width > 0, judged.verdicts
    expected = (curves.settle - verdicts.error)[kept]
    return Evidence(curves.row[kept], expected, verdicts.room[kept], _merged(Doubts.joined(parts)))


def _disputed(judged: JudgedWindows, values: SecondValues) -> Doubts:
    """A revision that brings a price into line is a repair, and no doubt."""
    with np.errstate(all="ignore"):
        blame = chance_second_is_right(values, judged.curves, judged.verdicts)
    doubts = judged.doubts(values.price)
    is_large = 1 - 1 / (1 + np.minimum(values.size, 1e3) ** 4)
    chance = blame * is_large
    is_blamed = chance > doubts.chance_wrong
    doubts.kind[:] = np.where(values.is_revision, Fault.REVISION, Fault.RIVAL)
    doubts.figure[:], doubts.other_source[:] = values.value, values.source
    doubts.expected[is_blamed] = values.value[is_blamed]
    doubts.error[is_blamed] = np.abs(doubts.settle - values.value)[is_blamed]
    doubts.chance_wrong[is_blamed] = chance[is_blamed]
    is_suspect = (blame > _UNDECIDED) & (values.size > 1)
    doubts.score[is_suspect] = np.where(values.size > _BEYOND_DOUBT, CERTAIN, _DISPUTED)[is_suspect]
    is_named = is_blamed | (~values.is_revision & (values.size > 1))
    is_wanted = is_suspect | judged.curves.is_watched[values.price]
    return doubts[is_named & is_wanted & (doubts.age < judged.usual.shape[1] - 1)]


def _without_old_gaps(examined: Examined) -> Doubts:
    """A thin market's window spans months, and nobody asks about dates missed that long ago."""
    gross, summaries = examined.gross, examined.summaries
    last_day = summaries.last_day[places_of(summaries.market, gross.market)]
    return gross[(gross.kind != Fault.GAP) | (last_day - gross.day <= _GAP_DAYS)]


def _is_in_stale_run(doubts: Doubts, gross: Doubts) -> Flags:
    """A run of one price is one fault, with the move that ends it."""
    runs = gross[(gross.kind == Fault.STALE) & (gross.score >= CERTAIN)]
    begins = np.maximum(0, runs.age - runs.figure).astype(np.int64)
    ends = runs.age.astype(np.int64) + 1
    covered = (runs.market << 16).repeat(ends - begins) + spans(begins, ends)
    return np.isin((doubts.market << 16) + doubts.age, covered)


def _is_in_wrong_unit(doubts: Doubts, gross: Doubts) -> Flags:
    """A price that carries on a wrong unit belongs to that fault, unless it stands out too."""
    faults = gross[gross.kind == Fault.FACTOR]
    if not len(faults):
        return np.zeros(len(doubts), np.bool_)
    first = faults[places_of(faults.market, doubts.market)]
    is_later = (first.market == doubts.market) & (first.day < doubts.day)
    is_ordinary = doubts.score <= FLOOR
    return np.asarray(is_later & is_ordinary & is_same_size(doubts.settle, first.settle))


def _merged(doubts: Doubts) -> Doubts:
    """One row for each price, from its strongest doubt. A lone repeat stays beside the model's."""
    is_repeat = (doubts.kind == Fault.STALE) & (doubts.score < CERTAIN)
    price = doubts.market, doubts.day, doubts.contract, is_repeat
    doubts = doubts[np.lexsort((doubts.kind, -doubts.score, *price[::-1]))]
    is_repeat = (doubts.kind == Fault.STALE) & (doubts.score < CERTAIN)
    firsts = first_of_each(doubts.market, doubts.day, doubts.contract, is_repeat)
    merged = doubts[firsts]
    # Where another source has the value that a break points to, it is named too.
    rivals = np.flatnonzero((doubts.kind == Fault.RIVAL) & (doubts.chance_wrong > 0.5))
    owners = firsts.searchsorted(rivals, side="right") - 1
    is_break = np.isin(merged.kind[owners], (Fault.FACTOR, Fault.SIGN, Fault.BREAK))
    owners, rivals = owners[is_break], rivals[is_break]
    merged.other_source[owners] = doubts.other_source[rivals]
    merged.expected[owners], merged.error[owners] = doubts.figure[rivals], doubts.error[rivals]
    return merged
