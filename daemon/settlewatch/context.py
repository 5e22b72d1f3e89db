"""What every piece of work needs: the settings, the store and the clock."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import Any, TypeVar, cast

from settlewatch.feeds.reading import Quoting
from settlewatch.settings.schema import Settings
from settlewatch.store.database import Store

T = TypeVar("T")

_FURTHEST_EAST = timedelta(hours=14)


def system_clock() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Context:
    """New settings make a new context, so whatever is remembered here cannot outlive them."""

    settings: Settings
    store: Store
    clock: Callable[[], datetime] = system_clock
    remembered: dict[Hashable, Any] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def keep(self, key: Hashable, make: Callable[[], T], basis: object = None) -> T:
        """What `make` gave before under this key, unless that rested on another `basis`."""
        kept = self.remembered.get(key)
        if kept is None or kept[0] != basis:
            kept = self.remembered[key] = basis, make()
        return cast(T, kept[1])

    def local_now(self) -> datetime:
        return self.clock().astimezone(self.settings.zone)

    def latest_trade_date(self) -> date:
        """The latest date anywhere on Earth, so that no host's time zone makes a price future."""
        return (self.clock().astimezone(UTC) + _FURTHEST_EAST).date()

    @cached_property
    def quoting(self) -> dict[str, Quoting]:
        """How the markets with unusual quotes write them, by case-folded name."""
        named = self.settings.named_markets.items()
        every = {key: Quoting(market.fraction, market.allow_zero) for key, market in named}
        return {key: quoting for key, quoting in every.items() if quoting != Quoting()}
