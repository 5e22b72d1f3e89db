"""Settings for the forecaster, the attack, the spike rule and the daily list."""

from datetime import time
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from settlewatch.risk import Model, Threat, check
from settlewatch.risk.model import Basis, Estimator, Norm, SizeUnit
from settlewatch.settings.section import Section
from settlewatch.settings.values import AnyCase, ClockTime

Share = Annotated[float, Field(ge=0, le=1)]
Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)
DEFAULT_FLAG_RATE = 0.002


class ModelSettings(Section):
    order: int = Field(5, ge=1, le=50)
    """Lags of the autoregression."""
    window: int = Field(21, ge=3, le=1000)
    """Trade dates that each fit uses."""
    horizon: int = Field(7, ge=1, le=60)
    """Days forecast."""
    horizon_weights: tuple[NonNegativeFloat, ...] | None = None
    """Weight of each forecast day in the loss. Equal by default."""
    basis: Annotated[Basis, AnyCase] = "levels"
    """Whether the model is fitted to prices or to their daily changes."""
    estimator: Annotated[Estimator, AnyCase] = "yule-walker"
    """How the coefficients are found. One wild price cannot drag `robust`."""
    coefficients: tuple[float, ...] | None = None
    """Your own coefficients, lag 1 first, for the `fixed` estimator. They set the order."""

    def build(self) -> Model:
        is_implied = self.coefficients and "order" not in self.model_fields_set
        return Model(
            order=len(self.coefficients or ()) if is_implied else self.order,
            window=self.window,
            horizon=self.horizon,
            basis=self.basis,
            estimator=self.estimator,
            coefficients=self.coefficients,
        )

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        check(self.build(), Threat(horizon_weights=self.horizon_weights))
        return self


class AttackSettings(Section):
    size: PositiveFloat = 1.0
    """How large the errors in a window may be, together."""
    size_unit: Annotated[SizeUnit, AnyCase] = "moves"
    """`moves` are multiples of the window's root-mean-square daily change."""
    norm: Annotated[Norm, AnyCase] = "l2"
    """How the errors are added up to a size."""
    loss_norm: Annotated[Norm, AnyCase] = "l2"
    """How the moves of the forecast days are added up to a loss."""
    correlation: float = Field(0.0, gt=-1, lt=1)
    """Between the errors of neighbouring prices."""

    def build(self, horizon_weights: tuple[float, ...] | None = None) -> Threat:
        return Threat(
            attack_norm=self.norm,
            loss_norm=self.loss_norm,
            size=self.size,
            size_unit=self.size_unit,
            correlation=self.correlation,
            horizon_weights=horizon_weights,
        )

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        self.build()
        return self


class SpikeSettings(Section):
    baseline: int = Field(60, ge=1, le=1000)
    """Previous assessed dates whose median is the usual level."""
    least_baseline: int = Field(20, ge=1)
    """No spike opens with fewer previous dates than this."""
    open_ratio: float = Field(3.0, gt=1)
    """A spike opens when the worst forecast move is this many times the usual."""
    close_ratio: PositiveFloat = 1.5
    """It closes below this ratio."""
    move_ratio: float = Field(6.0, gt=1)
    """It also opens when the latest change is this many usual changes."""

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.close_ratio > self.open_ratio:
            raise ValueError("close_ratio must not be above open_ratio")
        if self.least_baseline > self.baseline:
            raise ValueError("least_baseline must not be above baseline")
        return self


class PlanSettings(Section):
    budget: int = Field(10, ge=0, le=10_000)
    """Checks a working day."""
    issue_at: ClockTime = time(7)
    """When the day's list is issued, in the desk's time zone."""
    working_days: tuple[Annotated[Weekday, AnyCase], ...] = Field(WEEKDAYS[:5], min_length=1)
    """Days on which a list is issued."""
    spot_share: Share = 0.2
    """Share of the budget for spot checks."""
    exposure_share: Share = 0.3
    """Share of the budget that exposure items keep, however many prices look wrong."""
    flag_rate: float = Field(DEFAULT_FLAG_RATE, gt=0, le=0.05)
    """Share of good prices that may be flagged as suspect."""

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.spot_share + self.exposure_share > 1:
            raise ValueError("spot_share and exposure_share add up to more than 1")
        return self
