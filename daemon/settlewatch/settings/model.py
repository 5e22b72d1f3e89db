"""Settings for the forecaster."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, model_validator

from settlewatch.risk import Model, Threat, check
from settlewatch.risk.model import Basis, Estimator
from settlewatch.settings.section import Section
from settlewatch.settings.values import AnyCase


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
