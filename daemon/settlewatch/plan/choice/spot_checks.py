"""Draw checks by the inspection game: first the markets, then one price in each."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from settlewatch.games import coverage, draw
from settlewatch.plan.choice.book import Book, Loader, Price, load_unlisted
from settlewatch.series.panel import Floats, Indexes

# The game leaves small stakes alone, so a share of the checks is spread evenly. Within a market
# it is larger: very unequal chances would make the checks a poor sample of a feed's errors.
_EVEN_OVER_MARKETS = 0.1
_EVEN_OVER_PRICES = 0.5


def _chances(stakes: Floats, checks: float, even_share: float) -> Floats:
    """Each stake's chance of a check. All are above zero, and they sum to at most `checks`."""
    even = min(1.0, (even_share if stakes.any() else 1) * checks / len(stakes))
    if even == 1:
        return np.ones(len(stakes))
    return even + (1 - even) * coverage(stakes, (1 - even_share) * checks / (1 - even))


def market_chances(book: Book, checks: float) -> tuple[Indexes, Floats]:
    """The markets that have an unverified price, and the chance that each is drawn."""
    series = np.flatnonzero(book.residual > 0)
    markets, owner = np.unique(book.market[series], return_inverse=True)
    stakes = np.asarray(np.bincount(owner, book.money(book.residual)[series]), np.float64)
    return markets, _chances(stakes, checks, _EVEN_OVER_MARKETS) if len(markets) else np.zeros(0)


def draw_spot_checks(
    book: Book, load: Loader, checks: float, listed: Sequence[Price], rng: np.random.Generator
) -> dict[Price, float]:
    """The prices drawn, each with the chance that it had. Listed prices take no part."""
    if checks <= 0:
        return {}
    markets, chances = market_chances(book, checks)
    drawn = draw(chances, rng)
    within = price_chances(book, load, markets[drawn], listed)
    picks = {}
    for market, chance in zip(markets[drawn].tolist(), chances[drawn].tolist(), strict=True):
        if market in within:
            prices, shares = within[market]
            at = draw(shares, rng)[0]
            picks[prices[at]] = chance * float(shares[at])
    return picks


def price_chances(
    book: Book, load: Loader, markets: Indexes, listed: Sequence[Price]
) -> dict[int, tuple[list[Price], Floats]]:
    """The free prices of each market that has any, and their chances once the market is drawn."""
    found = {}
    for market, stakes in _price_stakes(book, load, markets, listed).items():
        prices = sorted(stakes)
        shares = _chances(np.array([stakes[price] for price in prices]), 1, _EVEN_OVER_PRICES)
        found[market] = prices, shares / shares.sum()
    return found


def _price_stakes(
    book: Book, load: Loader, markets: Indexes, listed: Sequence[Price]
) -> dict[int, dict[Price, float]]:
    """The money that an error in each free price could move, in all the series that use it."""
    stakes: dict[int, dict[Price, float]] = defaultdict(lambda: defaultdict(float))
    for stack in load_unlisted(book, load, np.flatnonzero(np.isin(book.market, markets)), listed):
        rows, columns = np.nonzero(~stack.verified)
        money = book.money(stack.reach()[rows, columns], stack.series[rows])
        for row, column, stake in zip(rows.tolist(), columns.tolist(), money.tolist(), strict=True):
            price = stack.price(book, row, column)
            stakes[price.market][price] += stake
    return stakes
