"""Settings for the daily list."""

from datetime import date, time
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from settlewatch.settings.section import Section
from settlewatch.settings.values import AnyCase, ClockTime

Share = Annotated[float, Field(ge=0, le=1)]
Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)
DEFAULT_FLAG_RATE = 0.002


class PlanSettings(Section):
    budget: int = Field(10, ge=0, le=10_000)
    """Checks a working day."""
    issue_at: ClockTime = time(7)
    """When the day's list is issued, in the desk's time zone."""
    working_days: tuple[Annotated[Weekday, AnyCase], ...] = Field(WEEKDAYS[:5], min_length=1)
    """Days on which a list is issued."""
    holidays: frozenset[date] = frozenset()
    """The desk's own holidays, on which no list is issued."""
    spot_share: Share = 0.1
    """Share of the budget for spot checks."""
    exposure_share: Share = 0.2
    """Share of the budget, rounded down, that exposure items keep however many prices look odd."""
    flag_rate: float = Field(DEFAULT_FLAG_RATE, gt=0, le=0.05)
    """Share of good prices that may be flagged as suspect."""

    def is_working_day(self, day: date) -> bool:
        return WEEKDAYS[day.weekday()] in self.working_days and day not in self.holidays

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.spot_share + self.exposure_share > 1:
            raise ValueError("spot_share and exposure_share add up to more than 1")
        return self
