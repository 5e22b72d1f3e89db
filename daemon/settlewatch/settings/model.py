"""Settings for the forecaster."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, field_validator, model_validator

from settlewatch.risk import Model, PythonFunction, Threat, check
from settlewatch.risk.model import Basis, Estimator
from settlewatch.risk.python_function import DEFAULT_TIME_LIMIT, MAX_TIME_LIMIT
from settlewatch.settings.section import Section
from settlewatch.settings.values import AnyCase

_AUTOREGRESSION_KEYS = {"order", "basis", "estimator", "coefficients", "mean"}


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
    """How the coefficients are found. `ols` is least squares, and one wild price cannot drag
    `robust`."""
    coefficients: tuple[float, ...] | None = None
    """Your own coefficients, lag 1 first, for the `fixed` estimator. They set the order."""
    mean: bool = True
    """Whether the model has a mean, which on `changes` is a drift."""
    python: str | None = None
    """Your own function `(prices, horizon) -> forecasts` in place of the autoregression, as
    `FILE.py:FUNCTION` or `MODULE:FUNCTION`."""
    time_limit: float = Field(DEFAULT_TIME_LIMIT, ge=0.01, le=MAX_TIME_LIMIT)
    """Seconds that one call of that function may take."""
    full_history: bool = False
    """Run that function on every past date. By default it goes back only as far as spikes need."""

    def build(self) -> Model:
        if self.python is not None:
            function = PythonFunction(self.python, self.time_limit)
            return Model(window=self.window, horizon=self.horizon, forecaster=function)
        is_implied = self.coefficients and "order" not in self.model_fields_set
        return Model(
            order=len(self.coefficients or ()) if is_implied else self.order,
            window=self.window,
            horizon=self.horizon,
            basis=self.basis,
            estimator=self.estimator,
            coefficients=self.coefficients,
            mean=self.mean,
        )

    @field_validator("python")
    @classmethod
    def _exists(cls, reference: str | None) -> str | None:
        if reference is not None:
            PythonFunction(reference).file()
        return reference

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        check(self.build(), Threat(horizon_weights=self.horizon_weights))
        return self


def resolve_functions(values: Any, folder: Path) -> Any:
    """The raw settings, with each `model.python` found from the folder of the settings file.

    A market that sets a key of the autoregression does not inherit the general function.
    """
    if not isinstance(values, dict):
        return values
    values = _resolved(values, folder, is_market=False)
    if isinstance(markets := values.get("markets"), dict):
        own = {name: _resolved(each, folder, is_market=True) for name, each in markets.items()}
        values = values | {"markets": own}
    return values


def function_problems(models: Iterable[Model]) -> list[str]:
    """Why each user's function fails on a made-up window, if it does."""
    problems: list[str] = []
    for model in dict.fromkeys(models):
        if isinstance(model.forecaster, PythonFunction):
            walk = 100 + np.random.default_rng(0).normal(size=(1, model.window)).cumsum(axis=1)
            reasons = model.forecaster(walk, model.horizon).reasons.values()
            problems += [f"model.python, tried on made-up prices: {reason}" for reason in reasons]
    return problems


def _resolved(section: Any, folder: Path, *, is_market: bool) -> Any:
    if not isinstance(section, dict) or not isinstance(model := section.get("model"), dict):
        return section
    if isinstance(model.get("python"), str):
        source, _, name = (part.strip() for part in model["python"].rpartition(":"))
        file = source if source.endswith(".py") else f"{source}.py"
        if file == source or (source.isidentifier() and (folder / file).is_file()):
            model = model | {"python": f"{folder / Path(file).expanduser()}:{name}"}
    elif is_market and model.keys() & _AUTOREGRESSION_KEYS:
        model = {"python": None} | model
    return section | {"model": model}
