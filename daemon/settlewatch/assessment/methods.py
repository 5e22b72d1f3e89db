"""Which markets have figures that their prices or settings have overtaken."""

import hashlib
from dataclasses import dataclass

from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.days import FIRST_DAY
from settlewatch.portfolio.holdings import Holdings, current_holdings
from settlewatch.settings.schema import Settings
from settlewatch.store import markets
from settlewatch.store.markets import Market


@dataclass(frozen=True)
class Digests:
    """A digest of all that each market's figures depend on, other than its prices.

    When one changes, the market's whole history is assessed again.
    """

    default: str
    own: dict[str, str]

    def of(self, market: Market) -> str:
        return self.own.get(market.key, self.default)

    def first_stale_day(self, market: Market) -> int | None:
        is_retried = market.error and market.pending_from is not None
        return FIRST_DAY if is_retried or market.method != self.of(market) else market.pending_from


def method_digests(context: Context, connection: Connection) -> Digests:
    holdings = current_holdings(context, connection)
    return context.keep(Digests, lambda: _digests(holdings), holdings.digest)


def waiting_markets(connection: Connection, digests: Digests) -> list[Market]:
    found = markets.unassessed_markets(connection, digests.default, digests.own)
    return [market for market in found if digests.first_stale_day(market) is not None]


def _digests(holdings: Holdings) -> Digests:
    settings = holdings.settings
    default = _digest(settings, "")
    own = {key: _digest(settings, key) for key in settings.named_markets}
    for key, contracts in holdings.followed.items():
        own[key] = _hashed((own.get(key, default), sorted(contracts)))
    return Digests(default, {key: digest for key, digest in own.items() if digest != default})


def _digest(settings: Settings, key: str) -> str:
    own = settings.market(key)
    sources = [(source.name.casefold(), source.verifies) for source in settings.sources]
    expiries = sorted(own.expiries.items())
    return _hashed((settings.method(key), own.follow, own.roll_days, expiries, sources))


def _hashed(parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
