"""What the planner is given: the book of exposures, their windows, and the ranked suspects."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from sqlalchemy import Connection

from settlewatch.assessment.newest import newest_windows
from settlewatch.context import Context
from settlewatch.evidence.records import CANDIDATE, CERTAIN, Kind
from settlewatch.evidence.selection import may_be_listed, select
from settlewatch.figures import known
from settlewatch.games import Band
from settlewatch.plan.choice.book import Book, Loader, Price, Stack
from settlewatch.portfolio.watchlist import Watchlist
from settlewatch.prices.in_force import source_names
from settlewatch.prices.keys import locate
from settlewatch.series.panel import Indexes
from settlewatch.store import checks, figures, plans
from settlewatch.store.bulk import Records
from settlewatch.store.database import secret
from settlewatch.store.suspects import Flag

_WHOLE_FEED = " across the feed"


@dataclass(frozen=True)
class Flagged:
    """A suspect price, and the place on the board of the series that it was found in."""

    price: Price
    place: int
    fault: str
    detail: str
    expected: float | None
    money: float | None
    flags: list[Flag]


def open_book(
    context: Context, connection: Connection, watchlist: Watchlist
) -> tuple[Indexes, Book, Loader]:
    """The places on the board of the series in the plan, their book, and a loader of windows.

    A series whose money is unknown is in it too, for the sake of spot checks.
    """
    places = np.flatnonzero(watchlist.is_planned)
    losses = (watchlist.figures[name] for name in ("loss", "residual_loss", "loss_after_best"))
    moves = [
        watchlist.move(loss)[places] for loss in (*losses, watchlist.figures["spike_baseline"] ** 2)
    ]
    market = watchlist.figures["market_id"][places].astype(np.int64)
    moves.append(watchlist.figures["mean_move"][places])
    book = Book(market, watchlist.value_per_point[places], *moves)
    return places, book, partial(_stacks, context, connection, watchlist, places)


def _stacks(
    context: Context, connection: Connection, watchlist: Watchlist, places: Indexes, wanted: Indexes
) -> list[Stack]:
    return [
        Stack(
            places.searchsorted(group.places),
            group.windows,
            group.method.model,
            group.method.threat,
            compiled=True,
        )
        for group in newest_windows(context, connection, watchlist, places[wanted])
    ]


def ranked_suspects(
    connection: Connection, watchlist: Watchlist, band: Band, day: int
) -> list[Flagged]:
    """Most costly first, less those that an analyst has answered."""
    candidates, places = _unanswered(connection, watchlist, band)
    names = source_names(connection)
    source_ids = np.nan_to_num(watchlist.figures["source_id"]).astype(np.int64)
    sources = [names[number] for number in source_ids[places].tolist()]
    suspects = select(
        candidates,
        band,
        secret(connection),
        [watchlist.keys[place] for place in places.tolist()],
        sources,
        np.bincount(source_ids, watchlist.is_live).astype(np.int64)[source_ids[places]],
        watchlist.value_per_point[places],
    )
    # A fault across a feed is one question, whichever of its prices was used to ask it.
    answered = plans.answered_faults(connection, _WHOLE_FEED, day)
    flagged = []
    for suspect in suspects:
        candidate, place = candidates[suspect.index], int(places[suspect.index])
        market = int(watchlist.figures["market_id"][place])
        price = Price(market, int(candidate["contract"]), int(candidate["day"]))
        fault = Kind(candidate["kind"]).name.lower() + _WHOLE_FEED * (suspect.markets > 1)
        if (sources[suspect.index], price.day, fault) not in answered:
            expected, money = known(candidate["expected"]), known(suspect.money)
            flags = [
                Flag(
                    int(watchlist.figures["market_id"][each["series"]]), int(each["contract"]),
                    int(each["day"]), known(each["settle"]), fault, bool(each["score"] >= CERTAIN),
                )
                for each in candidates[list(suspect.members)]
            ]  # fmt: skip
            flagged.append(Flagged(price, place, fault, suspect.detail, expected, money, flags))
    return flagged


def _unanswered(
    connection: Connection, watchlist: Watchlist, band: Band
) -> tuple[Records, Indexes]:
    stored = figures.read_candidates(connection)
    candidates = np.frombuffer(b"".join(stored.values()), CANDIDATE)
    counts = np.fromiter(map(len, stored.values()), np.int64) // CANDIDATE.itemsize
    places, found = locate(watchlist.ids, np.repeat(np.fromiter(stored, np.int64), counts))
    matters = may_be_listed(candidates, band, watchlist.is_held[places])
    kept = np.flatnonzero(found & watchlist.is_live[places] & matters)
    candidates, places = candidates[kept], places[kept]
    candidates["series"] = places

    markets = watchlist.figures["market_id"][places]
    made = checks.active_checks(connection, np.unique(markets).astype(np.int64))
    done = {(market, day, code, known(value)) for market, day, code, value, *_ in made.tolist()}
    asked = (candidates[name].tolist() for name in ("day", "contract", "settle", "kind"))
    is_open = [
        kind == Kind.CONFLICT or (market, day, contract, known(settle)) not in done
        for market, day, contract, settle, kind in zip(markets.tolist(), *asked, strict=True)
    ]
    kept = np.flatnonzero(is_open)
    return candidates[kept], places[kept]
