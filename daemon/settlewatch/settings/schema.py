"""The whole settings file."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo

from pydantic import Field, PositiveFloat, field_validator, model_validator

from settlewatch.errors import InvalidInput
from settlewatch.risk import Model, Threat, check
from settlewatch.settings.attack import AttackSettings, SpikeSettings
from settlewatch.settings.databases import store_url
from settlewatch.settings.markets import MarketDefaults, MarketSettings
from settlewatch.settings.model import ModelSettings
from settlewatch.settings.plan import PlanSettings
from settlewatch.settings.section import Section
from settlewatch.settings.service import CheckSettings, LogSettings, MetricsSettings, WebSettings
from settlewatch.settings.sources import Source
from settlewatch.settings.values import Address, Contract, Cron, Currency, ZoneName

INBOX = "inbox"
"""The source of prices from the inbox, `ingest` and the API, unless they name another."""


@dataclass(frozen=True)
class Method:
    """How a market is assessed. Markets that share one are assessed in one batch."""

    model: Model
    threat: Threat
    spikes: SpikeSettings
    counts_evidence: bool = True


class Settings(Section):
    database: str = Field("settlewatch.db", min_length=1, repr=False)
    """A SQLite file, or a URL such as `postgresql://user@host/settlewatch`."""
    inbox: Path | None = Path("inbox")
    """A folder whose price files the daemon reads."""
    listen: Address = "127.0.0.1:9780"
    """Where the daemon serves the page, the API and the metrics."""
    schedule: Cron = "* * * * *"
    """When cycles run, as in cron. A sixth field in front gives seconds."""
    timezone: ZoneName | None = None
    """The desk's time zone. By default the host's."""
    currency: Currency = "USD"
    """The currency of all money figures."""
    exchange_rates: dict[Currency, PositiveFloat] = Field(default_factory=dict)
    """What one unit of each other currency is worth in `currency`."""
    positions: Path | dict[str, float | dict[Contract, float]] | None = None
    """Contracts held in each market, or a table file that is reread each cycle. With none, every
    market counts as equal risk."""
    point_values: Path | dict[str, PositiveFloat] | None = None
    """Money for one point of each market, or a table file of market, point value and currency."""
    total_residual_limit: PositiveFloat | None = None
    """Alert when the residual exposure of all markets together is above this."""
    model: ModelSettings = Field(default_factory=ModelSettings)
    """The forecaster."""
    attack: AttackSettings = Field(default_factory=AttackSettings)
    """The bad prices to allow for."""
    spikes: SpikeSettings = Field(default_factory=SpikeSettings)
    """When the worst case counts as having jumped."""
    plan: PlanSettings = Field(default_factory=PlanSettings)
    """The daily list."""
    checks: CheckSettings = Field(default_factory=CheckSettings)
    """Safeguards on corrections."""
    market_defaults: MarketDefaults = Field(default_factory=MarketDefaults)
    """What holds for every market, unless `markets` says otherwise."""
    markets: dict[str, MarketSettings] = Field(default_factory=dict)
    """Each market's own settings, by name in any letter case."""
    sources: list[Source] = Field(default_factory=list)
    """Folders, URLs and queries that the daemon polls, highest priority first."""
    web: WebSettings = Field(default_factory=WebSettings)
    """The page and the API."""
    metrics: MetricsSettings = Field(default_factory=MetricsSettings)
    """What Prometheus is served."""
    log: LogSettings = Field(default_factory=LogSettings)
    """The daemon's log, on standard error."""

    @model_validator(mode="before")
    @classmethod
    def _inherit(cls, raw: Any) -> Any:
        """Fill each market in from the general settings, so that it is validated as a whole."""
        if not isinstance(raw, dict) or not isinstance(raw.get("markets"), dict):
            return raw
        return {**raw, "markets": {name: _filled(own, raw) for name, own in raw["markets"].items()}}

    @field_validator("database")
    @classmethod
    def _file_or_url(cls, database: str) -> str:
        store_url(database)
        return database

    @field_validator("markets", "positions", "point_values")
    @classmethod
    def _markets_are_distinct(cls, value: Any) -> Any:
        if isinstance(value, dict):
            _require_distinct(list(value))
        return value

    @field_validator("sources")
    @classmethod
    def _sources_are_distinct(cls, sources: list[Source]) -> list[Source]:
        _require_distinct([source.name for source in sources])
        return sources

    @model_validator(mode="after")
    def _methods_fit_together(self) -> Self:
        for name in ("", *self.markets):
            method = self.method(name)
            try:
                check(method.model, method.threat)
            except InvalidInput as error:
                raise ValueError(
                    f"markets.{name}: {error}" if name else f"model and attack: {error}"
                ) from None
        return self

    @cached_property
    def zone(self) -> ZoneInfo:
        from tzlocal import get_localzone

        return ZoneInfo(self.timezone) if self.timezone else get_localzone()

    @cached_property
    def named_markets(self) -> dict[str, MarketSettings]:
        """The markets with settings of their own, by case-folded name."""
        return {name.casefold(): market for name, market in self.markets.items()}

    @cached_property
    def retired_markets(self) -> list[str]:
        return [key for key, market in self.named_markets.items() if market.retired]

    @cached_property
    def other_markets(self) -> MarketSettings:
        return MarketSettings(**dict(self.market_defaults))

    @cached_property
    def default_method(self) -> Method:
        return _method(self.model, self.attack, self.spikes)

    @cached_property
    def polled_sources(self) -> list[Source]:
        """`sources`, and the inbox unless one of them takes its name or its folder."""
        is_taken = any(s.name.casefold() == INBOX or s.folder == self.inbox for s in self.sources)
        if self.inbox is None or is_taken:
            return self.sources
        return [*self.sources, Source(name=INBOX, folder=self.inbox)]

    def market(self, name: str) -> MarketSettings:
        return self.named_markets.get(name.casefold(), self.other_markets)

    def method(self, name: str) -> Method:
        own = self.market(name)
        if not (own.model or own.attack or own.spikes):
            return self.default_method
        return _method(
            own.model or self.model, own.attack or self.attack, own.spikes or self.spikes
        )


def _method(model: ModelSettings, attack: AttackSettings, spikes: SpikeSettings) -> Method:
    return Method(model.build(), attack.build(model.horizon_weights), spikes, attack.evidence)


def _filled(own: Any, general: dict[str, Any]) -> Any:
    own = _over(general.get("market_defaults"), own or {})
    if not isinstance(own, dict):
        return own
    parts = ("model", "attack", "spikes")
    return own | {part: _over(general.get(part), own[part]) for part in parts if part in own}


def _over(general: Any, own: Any) -> Any:
    return general | own if isinstance(general, dict) and isinstance(own, dict) else own


def _require_distinct(names: list[str]) -> None:
    seen = set()
    for name in names:
        if name.casefold() in seen:
            raise ValueError(f"{name!r} is given twice (letter case does not count)")
        seen.add(name.casefold())
