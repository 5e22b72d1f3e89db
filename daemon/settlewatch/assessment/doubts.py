"""Publish the doubts about prices, and read them back. This compiles nothing."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from settlewatch.evidence.doubts import Doubts
from settlewatch.evidence.suspects import is_doubtful
from settlewatch.store import evidence
from settlewatch.store.bulk import records_of


def read_doubts(connection: Connection, market_ids: Iterable[int] | None = None) -> Doubts:
    """Those of some markets or of all, in order of markets, as of each one's last assessment."""
    stored = evidence.read_doubts(connection, market_ids)
    doubts = Doubts.of(len(stored))
    for name, column in _flat_columns(doubts):
        column[:] = stored[name]
    return doubts


def publish_doubts(connection: Connection, market_ids: Sequence[int], doubts: Doubts) -> None:
    """They replace all earlier doubts about these markets."""
    doubts = doubts[np.argsort(doubts.market, kind="stable")]
    places = np.arange(len(doubts)) - doubts.market.searchsorted(doubts.market)
    rows = records_of(place=places, **dict(_flat_columns(doubts)))
    evidence.replace_doubts(connection, market_ids, rows)


def costliest_last(doubts: Doubts) -> Doubts:
    """The doubtful prices, by market and then by the error to expect. An unknown one is last."""
    doubts = doubts[is_doubtful(doubts)]
    cost = doubts.chance_wrong * np.nan_to_num(doubts.error, nan=np.inf)
    return doubts[np.lexsort((cost, doubts.market))]


def _flat_columns(doubts: Doubts) -> Iterator[tuple[str, NDArray[Any]]]:
    for name, column in doubts.by_name().items():
        if column.ndim == 1:
            yield name, column
        else:
            yield from ((f"{name}_{at}", part) for at, part in enumerate(column.T))
