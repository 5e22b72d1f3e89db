"""Which markets have figures that their prices or settings have overtaken."""

import hashlib
from dataclasses import dataclass

from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.days import FIRST_DAY, LAST_DAY
from settlewatch.portfolio.holdings import Holdings, current_holdings
from settlewatch.risk import Model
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
        """None if its figures hold, and LAST_DAY if only its checks or its witnesses changed."""
        if market.method != self.of(market):
            return FIRST_DAY
        if market.pending_from is None:
            return None
        if market.error:
            return FIRST_DAY
        return LAST_DAY if market.repriced_from is None else market.repriced_from


def method_digests(context: Context, connection: Connection) -> Digests:
    holdings = current_holdings(context, connection)
    code = [model.digest for model in slow_models(context)]
    return context.keep(Digests, lambda: _digests(holdings), (holdings.digest, code))


def slow_models(context: Context) -> list[Model]:
    """The forecasters that are the desk's own code."""

    def find() -> list[Model]:
        every = (
            context.settings.method(key).model for key in ("", *context.settings.named_markets)
        )
        return [model for model in dict.fromkeys(every) if model.is_slow]

    return context.keep(slow_models, find)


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
    method = settings.method(key)
    return _hashed((method, method.model.digest, own.follow, own.roll_days, expiries, sources))


def _hashed(parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
