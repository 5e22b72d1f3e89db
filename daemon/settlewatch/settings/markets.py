"""Settings that can differ from market to market."""

from datetime import date, time
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, ValidationInfo, field_validator

from settlewatch.settings.attack import AttackSettings, SpikeSettings
from settlewatch.settings.feeds import Fraction
from settlewatch.settings.model import ModelSettings
from settlewatch.settings.section import Section
from settlewatch.settings.values import AnyCase, ClockTime, Contract, Currency, ZoneName

Follow = Annotated[
    Annotated[Literal["held", "front", "all"], AnyCase]
    | Annotated[tuple[Contract, ...], Field(min_length=1)],
    BeforeValidator(lambda value: [value] if str(value)[:1].isdigit() else value),
]


class MarketDefaults(Section):
    follow: Follow = "held"
    """`held` for each contract with a position, and else the front one; `front`; `all` for every
    contract; or a list of contracts such as `[2027-03, 2027-06]`."""
    roll_days: int = Field(0, ge=0, le=250)
    """Leave the front contract this many weekdays before its expiry or, where that is unknown,
    before its delivery month."""
    calendar: str | None = None
    """Exchange calendar, such as `CME_TradeDate` or `XEUR`. It decides only when data is late."""
    holidays: frozenset[date] = frozenset()
    """More days on which no settle is expected."""
    published_at: ClockTime = time(23, 59)
    """When a day's settle should have arrived."""
    timezone: ZoneName | None = None
    """The time zone of `published_at`. By default the desk's."""
    grace_sessions: int | None = Field(None, ge=0, le=250)
    """Overdue sessions that do not yet count as late: 0 with a calendar that lists the year's
    holidays, and otherwise 1, since a missing weekday may then be a holiday."""
    residual_limit: PositiveFloat | None = None
    """Alert when the residual exposure is above this."""

    @field_validator("calendar")
    @classmethod
    def _known_calendar(cls, name: str | None, info: ValidationInfo) -> str | None:
        if name is not None and info.context is not None:
            info.context(name)
        return name


class MarketSettings(MarketDefaults):
    point_value: PositiveFloat | None = None
    """Money for one point of price and one contract."""
    currency: Currency | None = None
    """The currency of the point value. By default the desk's."""
    fraction: Fraction | None = None
    """How to read quotes such as `117'205`."""
    allow_zero: bool = False
    """Take a settle of zero as a price. Otherwise it is a gap."""
    expiries: dict[Contract, date] = Field(default_factory=dict)
    """Last trading day of each contract, where the feed does not give it."""
    retired: bool = False
    """Stop watching this market. Its prices and history stay."""
    model: ModelSettings | None = None
    """Keys of `model` that differ for this market."""
    attack: AttackSettings | None = None
    """Keys of `attack` that differ for this market."""
    spikes: SpikeSettings | None = None
    """Keys of `spikes` that differ for this market."""
