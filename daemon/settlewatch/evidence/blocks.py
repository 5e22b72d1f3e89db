"""Find several adjacent contracts that leapt together, away from the rest of their curve."""

import numpy as np

from settlewatch.evidence.curves import Curves
from settlewatch.evidence.neighbours import MarketDates, SingleFaults
from settlewatch.evidence.odds import PRIOR
from settlewatch.series.panel import Flags
from settlewatch.series.runs import first_of_each

_BEYOND_EDGE = 1.3  # a contract at a block's edge has a gap of about half of its surprise


def blame_blocks(curves: Curves, dates: MarketDates, single: SingleFaults) -> Flags:
    """Move the odds in `single` from the edges of each block to its members.

    Neighbours see only the edges, where they blame either side, and vouch for the middle.
    Returns the prices whose curve has a block, which neighbours therefore cannot judge.
    """
    cell, gap = curves.cell, np.abs(curves.gap)
    odd = np.flatnonzero((single.plain_odds > 1) & (gap > dates.year_move[cell]))
    odd = odd[np.lexsort((-gap[odd], cell[odd]))]
    edges = odd[first_of_each(cell[odd])]
    edge_of = np.full(len(dates.before), -1)
    edge_of[cell[edges]] = edges
    rows = np.flatnonzero(edge_of[cell] >= 0)
    surprise, size = dates.surprise(curves), np.full(len(curves) + 1, np.nan)
    size[rows] = np.abs(surprise[rows]) / gap[edge_of[cell[rows]]]

    around = size[np.column_stack((edges, curves.neighbour[edges]))]
    members = np.bincount(cell[rows], size[rows] > _BEYOND_EDGE, len(edge_of))[cell[edges]]
    is_block = (around > _BEYOND_EDGE).any(1) & (around < 0.5).any(1) & (members > 1)
    # Where most of a curve moved, it is the others that stand out.
    is_block &= 2 * members <= np.bincount(cell[rows], minlength=len(edge_of))[cell[edges]]
    is_in_curve = np.isin(cell, cell[edges[is_block]]) & ~np.isnan(size[:-1])
    is_member = is_in_curve & (size[:-1] > _BEYOND_EDGE)

    edge = edge_of[cell[is_in_curve]]
    found = np.where(is_member[is_in_curve], single.plain_odds[edge], PRIOR / 2)
    for odds in (single.plain_odds, single.odds, single.blamed_odds):
        odds[is_in_curve] = found
    single.finding.gone[is_in_curve] = single.finding.gone[edge]
    single.finding.error[is_in_curve] = surprise[is_in_curve]
    return np.asarray(is_in_curve)
