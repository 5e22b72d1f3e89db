"""Which markets have figures that their prices or settings have overtaken."""

import hashlib
from dataclasses import dataclass

from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.days import FIRST_DAY
from settlewatch.settings.schema import Settings
from settlewatch.store import markets
from settlewatch.store.markets import Market


@dataclass(frozen=True)
class Digests:
    """Of all the settings that stored figures depend on. When one changes, history is redone."""

    usual: str
    own: dict[str, str]

    def of(self, market: Market) -> str:
        return self.own.get(market.key, self.usual)

    def first_stale_day(self, market: Market) -> int | None:
        if market.method != self.of(market):
            return FIRST_DAY
        return FIRST_DAY if market.error and market.pending_from else market.pending_from


def method_digests(context: Context) -> Digests:
    if "digests" not in context.remembered:
        usual = _digest(context.settings, "")
        own = {key: _digest(context.settings, key) for key in context.settings.named_markets}
        differing = {key: digest for key, digest in own.items() if digest != usual}
        context.remembered["digests"] = Digests(usual, differing)
    digests: Digests = context.remembered["digests"]
    return digests


def waiting_markets(context: Context, connection: Connection) -> list[Market]:
    digests = method_digests(context)
    found = markets.unassessed_markets(connection, digests.usual, digests.own)
    return [market for market in found if digests.first_stale_day(market) is not None]


def _digest(settings: Settings, key: str) -> str:
    own = settings.market(key)
    parts = (
        settings.method(key),
        own.follow,
        own.roll_days,
        sorted(own.expiries.items()),
        [source.name.casefold() for source in settings.sources],
    )
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
