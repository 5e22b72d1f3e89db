"""The sensitivity of a forecaster that gives none, by central differences.

Steps are in daily moves. Too small a step measures an optimiser's tolerance, and too large a one
measures curvature, so a probe first finds out how exact the forecaster is on this window.
"""

from collections.abc import Callable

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
_DISAGREEMENT = 0.05
_JUMP = 3.0
"""These two are gaps between a price's two slopes, as shares of the whole sensitivity."""

Moves = Callable[[Floats], Floats]
"""The forecast's moves for each row of nudges to one window, both in daily moves."""


class _NoSlope(Exception):
    """A window's sensitivity cannot be measured, for the reason in the message."""


def most_calls(width: int) -> int:
    """How many forecasts one window's sensitivity can take."""
    return 6 + 2 * width * len(_NOISY_STEPS)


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


def _differences(forecaster: Forecaster, window: Floats, forecast: Floats) -> Floats:
    move, width, horizon = rms_changes(window[None])[0], len(window), len(forecast)

    def moves(nudges: Floats) -> Floats:
        nudged = ask(forecaster, window + move * nudges, horizon).forecast
        return np.where(np.isfinite(nudged), (nudged - forecast) / move, np.nan)

    steps = _steps(moves, width)
    sides, gaps = np.full((2, width, horizon), np.nan), np.full(width, np.inf)
    unsettled = np.arange(width)
    for step in steps:
        nudges = step * np.eye(width)[unsettled]
        tried = np.array([moves(nudges), -moves(-nudges)]) / step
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


def _steps(moves: Moves, width: int) -> tuple[float, ...]:
    """Choose by five forecasts along a line, whose fourth difference leaves only their noise."""
    direction = np.cos(np.arange(width)[::-1] ** 2)
    probed = moves(_FINE * np.arange(-2, 3)[:, None] * direction)
    if np.abs(probed[2]).max() > _REPEATABLE:
        raise _NoSlope("gave two forecasts for the same prices; give it a fixed seed and no memory")
    if (np.diff(probed, axis=0) == 0).mean() >= 0.5:
        return _ROUNDED_STEPS
    return _EXACT_STEPS if np.abs(np.diff(probed, 4, axis=0)).max() <= _EXACT else _NOISY_STEPS
