"""Settings for the bad prices to allow for, and for the spike rule."""

from typing import Annotated, Self

from pydantic import Field, PositiveFloat, model_validator

from settlewatch.risk import Threat
from settlewatch.risk.model import Norm, SizeUnit
from settlewatch.settings.section import Section
from settlewatch.settings.values import AnyCase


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
    evidence: bool = True
    """Whether residual figures limit each price's error to the room that its witnesses leave."""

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
