"""What every forecaster, built in or a user's own, takes and gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from settlewatch.risk.arrays import Floats, as_floats, require_shape


@dataclass(frozen=True)
class Forecasts:
    """A forecaster's answer for `n` windows of `w` prices and a horizon `h`."""

    forecast: Floats
    """`f[n, h]`, as prices. A row is NaN where the forecaster failed."""
    sensitivity: Floats | None = None
    """`J[n, h, w] = ∂f/∂x`. Without it, it is worked out by differences."""
    reasons: Mapping[int, str] = field(default_factory=dict, kw_only=True)
    """Why each row that failed did."""


Forecaster: TypeAlias = Callable[[Floats, int], Forecasts | ArrayLike]
"""A function of `windows[n, w]`, oldest price first, and the horizon. It may give `f` alone."""


def ask(forecaster: Forecaster, windows: Floats, horizon: int) -> Forecasts:
    """Call a forecaster on a copy of the windows, and check the shape of its answer."""
    answer = forecaster(windows.copy(), horizon)
    given = answer if isinstance(answer, Forecasts) else None
    forecast = as_floats("the forecasts", given.forecast if given else np.asarray(answer), 2)
    require_shape("the forecasts", forecast, len(windows), horizon)
    if given is None or given.sensitivity is None:
        return Forecasts(forecast, reasons=given.reasons if given else {})
    sensitivity = as_floats("the sensitivity", given.sensitivity, 3)
    require_shape("the sensitivity", sensitivity, len(windows), horizon, windows.shape[1])
    return Forecasts(forecast, sensitivity, reasons=given.reasons)
