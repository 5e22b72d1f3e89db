"""How far the refitted forecast moves when a price is replaced by the value expected of it."""

import numpy as np

from settlewatch.evidence.records import Candidates, Kind
from settlewatch.risk import Model, forecast
from settlewatch.series.panel import Floats, Indexes, Panel, Track
from settlewatch.series.windows import Windows

_NOT_YET_USED = 0.1


def impact(
    candidates: Candidates, panel: Panel, track: Track, windows: Windows, model: Model
) -> Floats:
    """The root mean square over the horizon, in price units. `windows` has one a series at most.

    A series with no window, a missing settle or a run of stale prices is taken to forecast its last
    price, which moves by the whole error. A price that the window does not use counts for a tenth
    of its error. Where nothing suggests a value, the error is the usual move over as many dates,
    and NaN where that is unknown too.
    """
    window_of = np.full(len(track.market), -1)
    window_of[track.series_of(windows.entries)] = np.arange(len(windows.entries))
    return impact_in(candidates, panel, windows, window_of[candidates["series"]], model)


def impact_in(
    candidates: Candidates, panel: Panel, windows: Windows, window: Indexes, model: Model
) -> Floats:
    """`impact`, with each candidate's own index into `windows`, or -1."""
    error = candidates["expected"] - candidates["settle"]
    dates = np.where(candidates["kind"] == Kind.STALE, candidates["figure"], 1.0)
    error = np.where(dates > 1, candidates["neighbour_move"], error)
    error = np.where(np.isnan(error), candidates["usual_move"] * np.sqrt(dates), error)
    is_fitted = (window >= 0) & (candidates["kind"] != Kind.MISSING) & (dates == 1)
    result: Floats = np.abs(error) * np.where(is_fitted, _NOT_YET_USED, 1.0)

    at = np.flatnonzero(is_fitted & np.isfinite(error))
    rows = windows.rows[window[at]]
    is_price = (rows >= 0) & (panel.day[rows] == candidates["day"][at, None])
    is_price &= panel.contract[rows] == candidates["contract"][at, None]
    used, column = np.nonzero(is_price)
    at = at[used]
    moved = _forecast_moves(windows, window[at], column, error[at], model)
    result[at] = np.where(np.isfinite(moved), moved, np.abs(error[at]))
    return result


def _forecast_moves(
    windows: Windows, window: Indexes, column: Indexes, error: Floats, model: Model
) -> Floats:
    splice = windows.splice
    steps = (splice.ends[window] == column[:, None]).astype(np.float64)
    steps -= splice.starts[window] == column[:, None]
    # One column of S, built back from the window's last price.
    shift = np.zeros((len(window), steps.shape[1] + 1))
    shift[:, :-1] = -np.cumsum(steps[:, ::-1], axis=1)[:, ::-1]
    shift += (splice.anchor[window] == column)[:, None]
    distinct, position = np.unique(window, return_inverse=True)
    change = forecast(windows.values[window] + error[:, None] * shift, model)
    change -= forecast(windows.values[distinct], model)[position]
    return np.asarray(np.sqrt(np.mean(change**2, axis=1)))
