"""Draw checks by the inspection game: first the markets, then one price in each."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from settlewatch.columns import Floats, Indexes
from settlewatch.games import coverage, draw
from settlewatch.plan.choice.exposures import Exposures, Price

# The game leaves small stakes alone, so a share of the checks is spread evenly. Within a market
# it is larger: very unequal chances would make the checks a poor sample of a feed's errors.
_EVEN_OVER_MARKETS = 0.1
_EVEN_OVER_PRICES = 0.5
# A market or price is left out if an unnoticed error in it could move no more money than this.
_LEAST_STAKE = 0.05  # of `Exposures.daily_money`


def draw_spot_checks(
    exposures: Exposures,
    checks: float,
    listed: Sequence[Price],
    most_in_market: int,
    rng: np.random.Generator,
) -> dict[Price, float]:
    """The prices drawn, each with the chance that it had. Listed prices take no part."""
    if checks <= 0:
        return {}
    markets, chances = market_chances(exposures, checks, listed, most_in_market)
    drawn = draw(chances, rng)
    within = price_chances(exposures, markets[drawn], listed)
    picks = {}
    for market, chance in zip(markets[drawn].tolist(), chances[drawn].tolist(), strict=True):
        if market in within:
            prices, shares = within[market]
            at = draw(shares, rng)[0]
            picks[prices[at]] = chance * float(shares[at])
    return picks


def market_chances(
    exposures: Exposures, checks: float, listed: Sequence[Price], most_in_market: int
) -> tuple[Indexes, Floats]:
    """The held markets that have an unverified price and a free place, and each one's chance."""
    taken = Counter(price.market for price in listed)
    is_full = np.isin(exposures.market, [m for m in taken if taken[m] >= most_in_market])
    residual = exposures.residual_after(listed)
    is_slight = exposures.value * residual < _LEAST_STAKE * exposures.daily_money
    series = np.flatnonzero((residual > 0) & exposures.is_held & ~is_full & ~is_slight)
    markets, owner = np.unique(exposures.market[series], return_inverse=True)
    stakes = np.asarray(np.bincount(owner, exposures.money(residual)[series]), np.float64)
    return markets, _chances(stakes, checks, _EVEN_OVER_MARKETS) if len(markets) else np.zeros(0)


def price_chances(
    exposures: Exposures, markets: Indexes, listed: Sequence[Price]
) -> dict[int, tuple[list[Price], Floats]]:
    """The free prices of each market that has any, and their chances once the market is drawn."""
    found = {}
    for market, stakes in _price_stakes(exposures, markets, listed).items():
        least = min(_LEAST_STAKE * exposures.daily_money, max(stakes.values()))
        prices = sorted(price for price, stake in stakes.items() if stake >= least)
        shares = _chances(np.array([stakes[price] for price in prices]), 1, _EVEN_OVER_PRICES)
        found[market] = prices, shares / shares.sum()
    return found


def _chances(stakes: Floats, checks: float, even_share: float) -> Floats:
    """Each stake's chance of a check. All are above zero, and they sum to at most `checks`."""
    even = min(1.0, (even_share if stakes.any() else 1) * checks / len(stakes))
    if even == 1:
        return np.ones(len(stakes))
    return even + (1 - even) * coverage(stakes, (1 - even_share) * checks / (1 - even))


def _price_stakes(
    exposures: Exposures, markets: Indexes, listed: Sequence[Price]
) -> dict[int, dict[Price, float]]:
    """The money that an error in each free price could move, in all the series that use it."""
    stakes: dict[int, dict[Price, float]] = defaultdict(lambda: defaultdict(float))
    series = np.flatnonzero(np.isin(exposures.market, markets) & exposures.is_held)
    for stack in exposures.windows(series, listed):
        rows, columns = np.nonzero(~stack.verified)
        money = exposures.money(stack.shifts()[rows, columns], stack.series[rows])
        for row, column, stake in zip(rows.tolist(), columns.tolist(), money.tolist(), strict=True):
            price = stack.price(row, column)
            stakes[price.market][price] += stake
    return stakes
