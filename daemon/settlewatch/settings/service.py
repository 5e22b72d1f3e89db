"""Settings for checks, the page, metrics and logs."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from settlewatch.settings.section import Section
from settlewatch.settings.values import AnyCase


class CheckSettings(Section):
    second_approval: bool = False
    """A correction takes effect only once another person approves it."""
    far_moves: PositiveFloat = 10.0
    """A correction this many mean daily moves from the current price asks for confirmation."""


class WebSettings(Section):
    public_url: str | None = Field(None, pattern=r"^https?://[^\s/?#@]+(/[\w./~-]*)?$")
    """The address at which people reach the page behind a proxy, with any path prefix."""


class MetricsSettings(Section):
    market_limit: int = Field(1000, ge=0)
    """Markets with series of their own, largest exposures first. Alerting markets always have."""
    require_token: bool | None = None
    """Refuse a scrape that has no token. By default that is so if the daemon listens beyond
    loopback or has a `web.public_url`."""


class LogSettings(Section):
    format: Annotated[Literal["text", "json"], AnyCase] = "text"
    """One line an event, either way."""
    level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = "info"
    """The least severe event that is logged."""
