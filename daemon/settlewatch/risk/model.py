"""What is forecast (`Model`) and what the attacker may do to it (`Threat`)."""

from dataclasses import dataclass
from typing import Literal, TypeVar, cast, get_args

import numpy as np

from settlewatch.errors import InvalidInput
from settlewatch.risk.arrays import (
    Floats,
    as_finite,
    require_choice,
    require_count,
    require_size,
)
from settlewatch.risk.forecaster import Forecaster
from settlewatch.risk.python_function import PythonFunction

Basis = Literal["levels", "changes"]
Estimator = Literal["yule-walker", "robust", "ols", "fixed"]
Norm = Literal["l1", "l2", "linf"]
SizeUnit = Literal["moves", "price"]
Loss = TypeVar("Loss", float, Floats)

POWERS: dict[Norm, float] = {"l1": 1, "l2": 2, "linf": np.inf}
DUALS: dict[Norm, Norm] = {"l1": "linf", "l2": "l2", "linf": "l1"}

MAX_ORDER = 100
MAX_WINDOW = 1_000
MAX_HORIZON = 100
MAX_SIGNED_HORIZON = 16
"""An l1 loss tries every pattern of signs over the horizon, so each further day doubles it."""
MIN_WINDOW = 3
MIN_ROBUST_WINDOW = 8
_FITS: dict[Estimator, str] = {
    "yule-walker": "a Yule-Walker fit",
    "robust": "a robust Yule-Walker fit",
    "ols": "a least-squares fit",
    "fixed": "fixed coefficients",
}


@dataclass(frozen=True)
class Model:
    """What forecasts each window: an autoregression that is refitted on it, or a `forecaster`."""

    order: int = 5
    window: int = 21
    horizon: int = 7
    basis: Basis = "levels"
    estimator: Estimator = "yule-walker"
    coefficients: tuple[float, ...] | None = None
    """For the fixed estimator: the weight of yesterday, then of the day before, and so on."""
    mean: bool = True
    """Whether the autoregression has a mean, which on changes is a drift."""
    forecaster: Forecaster | None = None
    """Your own, in place of the autoregression. Only `window` and `horizon` then apply."""

    def __post_init__(self) -> None:
        require_choice("basis", self.basis, get_args(Basis))
        require_choice("estimator", self.estimator, get_args(Estimator))
        require_count("order", self.order, 1, MAX_ORDER)
        require_count("horizon", self.horizon, 1, MAX_HORIZON)
        if self.forecaster is not None and not callable(self.forecaster):
            raise InvalidInput("forecaster must be a function of windows and a horizon")
        name = "window" if self.is_slow else f"window (for order {self.order})"
        require_count(name, self.window, self._shortest_window(), MAX_WINDOW)
        if (self.estimator == "fixed") != (self.coefficients is not None):
            raise InvalidInput("coefficients and the estimator 'fixed' must be given together")
        if self.coefficients is not None:
            given = tuple(as_finite("coefficients", self.coefficients, 1).tolist())
            if len(given) != self.order:
                raise InvalidInput(
                    f"order {self.order} needs {self.order} coefficients, not {len(given)}"
                )
            object.__setattr__(self, "coefficients", given)

    @property
    def inputs(self) -> int:
        """How many of the latest prices the forecast starts from."""
        return self.order + (self.basis == "changes")

    @property
    def is_slow(self) -> bool:
        """Whether it is a user's own forecaster, whose sensitivity can take dozens of fits."""
        return self.forecaster is not None

    @property
    def digest(self) -> str:
        """A hash of the forecaster's file as it is now, or nothing if it has no file."""
        return self.forecaster.digest if isinstance(self.forecaster, PythonFunction) else ""

    @property
    def description(self) -> str:
        """The model as a phrase for a sentence."""
        if self.forecaster is not None:
            name = getattr(self.forecaster, "__name__", self.forecaster)
            return f"{name} on the prices of {self.window} dates"
        mean = "" if self.mean else " and no drift" if self.basis == "changes" else " and no mean"
        fitted = _FITS[self.estimator]
        return f"AR({self.order}) on the {self.basis} of {self.window} dates, with {fitted}{mean}"

    def _shortest_window(self) -> int:
        if self.is_slow:
            return MIN_WINDOW
        if self.estimator == "ols":  # One more equation than there are unknowns.
            return self.inputs + self.order + self.mean + 1
        return max(self.inputs + 1, MIN_ROBUST_WINDOW if self.estimator == "robust" else MIN_WINDOW)


@dataclass(frozen=True)
class Threat:
    """Attacks `‖α‖ ≤ c` on the stored prices, and the loss `‖Δforecast‖²` that they cause."""

    attack_norm: Norm = "l2"
    loss_norm: Norm = "l2"
    size: float = 1.0
    size_unit: SizeUnit = "moves"
    """A move is the root mean square of the window's daily changes."""
    correlation: float = 0.0
    """Errors in prices `i` and `j` have correlation `correlation ** abs(i - j)`."""
    horizon_weights: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        require_choice("attack_norm", self.attack_norm, get_args(Norm))
        require_choice("loss_norm", self.loss_norm, get_args(Norm))
        require_choice("size_unit", self.size_unit, get_args(SizeUnit))
        require_size(self.size)
        if abs(as_finite("correlation", self.correlation, 0)) >= 1:
            raise InvalidInput(f"correlation must lie between -1 and 1, not {self.correlation}")
        if self.correlation and self.attack_norm != "l2":
            raise InvalidInput("a correlation needs the attack norm l2")
        if self.horizon_weights is not None:
            weights = as_weights(
                "horizon_weights", as_finite("horizon_weights", self.horizon_weights, 1)
            )
            object.__setattr__(self, "horizon_weights", tuple(weights.tolist()))

    def attack_size(self, rms_change: Floats) -> Floats:
        """`c` in price units."""
        if self.size_unit == "moves":
            return self.size * rms_change
        return np.full_like(rms_change, self.size)

    def row_scales(self, horizon: int) -> Floats:
        """The diagonal of `V`, which turns the weighted loss into a plain norm."""
        if self.horizon_weights is None:
            return np.ones(horizon)
        return row_scales(np.array(self.horizon_weights), self.loss_norm)

    def move(self, loss: Loss, horizon: int) -> Loss:
        """The shift of the whole forecast, in price units, that has this loss.

        By default that is `sqrt(loss / horizon)`.
        """
        unit_shift = np.linalg.norm(self.row_scales(horizon), POWERS[self.loss_norm])
        return cast(Loss, np.sqrt(loss) / unit_shift)


DEFAULT_MODEL = Model()
DEFAULT_THREAT = Threat()


def as_weights(name: str, weights: Floats) -> Floats:
    if (weights < 0).any() or not weights.any():
        raise InvalidInput(f"{name} must not be negative, and one must be above zero")
    return weights


def row_scales(weights: Floats, loss_norm: Norm) -> Floats:
    """A weight multiplies a squared error under l2, and an absolute error otherwise."""
    return np.sqrt(weights) if loss_norm == "l2" else weights


def check_horizon(horizon: int, attack_norm: Norm, loss_norm: Norm) -> None:
    if loss_norm == "l1" and attack_norm != "l1" and horizon > MAX_SIGNED_HORIZON:
        raise InvalidInput(
            f"an l1 loss under an {attack_norm} attack needs a horizon of at most "
            f"{MAX_SIGNED_HORIZON}, not {horizon}"
        )


def check_threat(threat: Threat, horizon: int) -> None:
    check_horizon(horizon, threat.attack_norm, threat.loss_norm)
    weights = threat.horizon_weights
    if weights is not None and len(weights) != horizon:
        raise InvalidInput(f"horizon {horizon} needs {horizon} horizon_weights, not {len(weights)}")


def check(model: Model, threat: Threat) -> None:
    """Raise InvalidInput unless the two can be used together."""
    check_threat(threat, model.horizon)
