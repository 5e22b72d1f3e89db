"""The sensitivity of a forecaster that gives none, by central differences.

Steps are in daily moves. Too small a step measures an optimiser's tolerance, and too large a one
measures curvature, so a probe first finds out how exact the forecaster is on this window.
An optimiser also stops short when moves are very large or small. If the model is otherwise the same
in any unit, it is then measured in the unit in which a daily move is one.
"""

from typing import NamedTuple

import numpy as np

from settlewatch.risk.arrays import Floats, rms_changes
from settlewatch.risk.forecaster import Forecaster, Forecasts, ask

_FINE = 3e-4
_EXACT_STEPS = (_FINE, 0.02)
_NOISY_STEPS = (0.02, 0.08, 0.005, 0.25, 1.0)
_ROUNDED_STEPS = (0.25,)
"""In each, a later step is tried only for the prices whose two sides still disagree.

A larger step rises above noise, and a smaller one stops short of a leap to another optimum.
"""
_EXACT = 1e-8
_REPEATABLE = 1e-5
_CONVERGED = 0.005
"""These three are errors of a forecast, in daily moves."""
_SMALL_MOVE = 0.1
"""In units of price."""
_DISAGREEMENT = 0.05
_JUMP = 3.0
"""These two are gaps between a price's two slopes, as shares of the whole sensitivity."""


class _NoSlope(Exception):
    """A window's sensitivity cannot be measured, for the reason in the message."""


def most_calls(width: int) -> int:
    """How many forecasts one window's sensitivity can take."""
    return 8 + 2 * width * len(_NOISY_STEPS)


def with_sensitivity(forecaster: Forecaster, windows: Floats, horizon: int) -> Forecasts:
    """The forecaster's answer, with its own sensitivity or else one by differences."""
    forecast = np.full((len(windows), horizon), np.nan)
    sensitivity = np.full((*forecast.shape, windows.shape[1]), np.nan)
    rows = np.flatnonzero(np.isfinite(windows).all(axis=1))
    if not len(rows):
        return Forecasts(forecast, sensitivity)
    given = ask(forecaster, windows[rows], horizon)
    forecast[rows] = given.forecast
    reasons = {int(rows[at]): reason for at, reason in given.reasons.items()}
    if given.sensitivity is not None:
        sensitivity[rows] = given.sensitivity
    for row in rows.tolist():
        try:
            if not np.isfinite(forecast[row]).all():
                raise _NoSlope("gave a forecast that is NaN or infinite")
            if given.sensitivity is None and np.ptp(windows[row]):
                sensitivity[row] = _differences(forecaster, windows[row], forecast[row])
            elif np.ptp(windows[row]) and not np.isfinite(sensitivity[row]).all():
                raise _NoSlope("gave a sensitivity that is NaN or infinite")
        except _NoSlope as fault:
            reasons.setdefault(row, str(fault))
    return Forecasts(forecast, sensitivity, reasons=reasons)


class _Point(NamedTuple):
    """One window and its forecast, in some unit of price."""

    forecaster: Forecaster
    window: Floats
    forecast: Floats
    move: float

    def moves(self, nudges: Floats) -> Floats:
        """Return the forecast's moves for each row of nudges, both in daily moves."""
        nudged = ask(self.forecaster, self.window + self.move * nudges, len(self.forecast)).forecast
        return np.where(np.isfinite(nudged), (nudged - self.forecast) / self.move, np.nan)

    def in_unit(self, move: float) -> "_Point":
        """Refit on the window in the unit in which a daily move has this size."""
        window = self.window * (move / self.move)
        forecast = ask(self.forecaster, window[None], len(self.forecast)).forecast[0]
        return _Point(self.forecaster, window, forecast, move)

    def distance(self, other: "_Point") -> float:
        return float(np.abs(self.forecast / self.move - other.forecast / other.move).max())


def _differences(forecaster: Forecaster, window: Floats, forecast: Floats) -> Floats:
    point = _Point(forecaster, window, forecast, rms_changes(window[None])[0])
    steps, noise = _probe(point)
    return _slopes(_where_it_converges(point, noise) if steps is _NOISY_STEPS else point, steps)


def _where_it_converges(point: _Point, noise: float) -> _Point:
    """Return the window in daily moves if only the unit keeps its optimiser from the peak."""
    is_steady = noise <= _CONVERGED
    # On tiny moves an optimiser can stop short at the same place each time, which makes no noise.
    if is_steady and point.move >= _SMALL_MOVE:
        return point
    rescaled = point.in_unit(1.0)
    if is_steady and point.distance(rescaled) <= _CONVERGED:
        return point
    # A penalty or a threshold in prices makes it another model in another unit.
    return rescaled if rescaled.distance(point.in_unit(_SMALL_MOVE)) <= _CONVERGED else point


def _slopes(point: _Point, steps: tuple[float, ...]) -> Floats:
    width, horizon = len(point.window), len(point.forecast)
    sides, gaps = np.full((2, width, horizon), np.nan), np.full(width, np.inf)
    unsettled = np.arange(width)
    for step in steps:
        nudges = step * np.eye(width)[unsettled]
        tried = np.array([point.moves(nudges), -point.moves(-nudges)]) / step
        gap = np.nan_to_num(np.linalg.norm(tried[0] - tried[1], axis=1), nan=np.inf)
        closer = gap <= gaps[unsettled]
        sides[:, unsettled[closer]], gaps[unsettled[closer]] = tried[:, closer], gap[closer]
        lengths = np.nan_to_num(np.linalg.norm(sides, axis=2), nan=np.inf)
        gentler = sides[lengths.argmin(axis=0), np.arange(width)]
        # The floor is the sensitivity of "no change", so that a mere kink is never a jump.
        whole = np.sqrt(max(np.nansum(gentler**2), horizon))
        unsettled = np.flatnonzero(gaps > _DISAGREEMENT * whole)
        if not len(unsettled):
            break
    if np.isnan(gentler).any():
        raise _NoSlope("fails when a price is moved slightly, so its sensitivity is unknown")
    # A side on which the fit leaps to another optimum, or fails, says nothing about the slope.
    return np.asarray(np.where((gaps > _JUMP * whole)[:, None], gentler, sides.mean(axis=0)).T)


def _probe(point: _Point) -> tuple[tuple[float, ...], float]:
    """Return the steps and the noise, which is the fourth difference of forecasts along a line."""
    direction = np.cos(np.arange(len(point.window))[::-1] ** 2)
    probed = point.moves(_FINE * np.arange(-2, 3)[:, None] * direction)
    if np.abs(probed[2]).max() > _REPEATABLE:
        raise _NoSlope("gave two forecasts for the same prices; give it a fixed seed and no memory")
    if (np.diff(probed, axis=0) == 0).mean() >= 0.5:
        return _ROUNDED_STEPS, 0.0
    noise = float(np.abs(np.diff(probed, 4, axis=0)).max())
    return _EXACT_STEPS if noise <= _EXACT else _NOISY_STEPS, noise
