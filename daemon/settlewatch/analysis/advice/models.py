"""Other forecasters on the same dates: how far each can be moved, and how well it forecasts."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from settlewatch.analysis.backtest.past import Past
from settlewatch.errors import InvalidInput, TooLittleEvidence
from settlewatch.risk import Model, assess, forecast
from settlewatch.series.figures import has_window, mean_moves
from settlewatch.series.panel import Floats, Indexes
from settlewatch.series.runs import spans
from settlewatch.series.windows import build_windows

_LEAST_FORECASTS = 50
_MOST_VALUES = 1_000_000
_NEAR_TIE = 0.02


@dataclass(frozen=True)
class Score:
    """Means over the forecasts, in money."""

    model: Model
    exposure: float
    after_best: float
    error: float
    """The root mean square over the horizon of the forecast less the prices that followed."""


@dataclass(frozen=True)
class Comparison:
    current: Score
    others: list[Score]
    forecasts: int
    series: int

    def is_as_good(self, score: Score, tolerance: float) -> bool:
        return score.error <= (1 + tolerance) * self.current.error

    def recommended(self, tolerance: float) -> Score:
        """The hardest to move of those that forecast as well. A near tie goes to today's."""
        fit = [score for score in self.others if self.is_as_good(score, tolerance)]
        best = min(fit, key=lambda score: score.after_best, default=self.current)
        is_harder = best.after_best < (1 - _NEAR_TIE) * self.current.after_best
        return best if is_harder else self.current


def candidates(current: Model) -> list[Model]:
    """Lower orders, longer windows, the other estimators and the other basis."""
    base = current
    if current.estimator == "fixed":
        base = replace(current, estimator="yule-walker", coefficients=None)
    other_basis = "changes" if base.basis == "levels" else "levels"
    other_estimator = "robust" if base.estimator == "yule-walker" else "yule-walker"
    found = []
    for window in (base.window, 2 * base.window, 3 * base.window):
        changes = [{"order": base.order}, {"order": 1}, {"estimator": other_estimator}]
        for change in (*changes, {"order": 1, "basis": other_basis}):
            with suppress(InvalidInput):  # too short a window for this one
                found.append(replace(base, window=window, **change))  # type: ignore[arg-type]
    return [model for model in dict.fromkeys(found) if model != current]


def compare_models(past: Past) -> Comparison:
    """On the series that use the most common model. All are scored on the same windows' ends."""
    current = past.usual_method.model
    models = [current, *candidates(current)]
    width = max(model.window for model in models)
    entries = _forecast_dates(past, current.horizon, width)
    series = past.track.series_of(entries)
    value = past.value_per_point(series, mean_moves(past.track, entries))
    moves = np.array([_moves(past, entries, model) for model in models]) * value
    known = np.isfinite(moves).all(axis=(0, 1)) & (value > 0)
    if known.sum() < _LEAST_FORECASTS:
        raise TooLittleEvidence(
            f"Comparing models takes {_LEAST_FORECASTS} past forecasts, and there are"
            f" {known.sum()}. Each needs {width} dates of prices before it, {current.horizon} after"
            " it and, once positions are set, a position and a point value."
        )
    means = moves[:, :, known].mean(axis=2).tolist()
    scores = [Score(model, *each) for model, each in zip(models, means, strict=True)]
    return Comparison(scores[0], scores[1:], int(known.sum()), len(np.unique(series[known])))


def _forecast_dates(past: Past, horizon: int, width: int) -> Indexes:
    series = np.flatnonzero(past.method_of == past.methods.index(past.usual_method))
    if past.values is not None:
        series = series[past.values[series] > 0]
    begins = np.maximum(past.latest(series, past.first_day - 1) + 1, past.track.offsets[series])
    entries = spans(begins, np.maximum(begins, past.latest(series, past.last_day) + 1 - horizon))
    entries = entries[has_window(past.track, entries, width)]
    most = max(2 * _LEAST_FORECASTS, _MOST_VALUES // width)
    return entries[np.linspace(0, len(entries) - 1, min(most, len(entries)), dtype=np.int64)]


def _moves(past: Past, entries: Indexes, model: Model) -> Floats:
    """`[3, entries]` in price units: exposure, exposure after the best check, and error."""
    threat = past.usual_method.threat
    windows = build_windows(past.panel, past.track, entries, model.window)
    found = assess(windows.values, model, threat, windows.splice)
    ahead = past.track.change[entries[:, None] + np.arange(1, model.horizon + 1)].cumsum(axis=1)
    errors = forecast(windows.values, model) - windows.values[:, -1:] - ahead
    exposures = threat.move(np.array([found.loss, found.loss_after_best]), model.horizon)
    return np.vstack((exposures, np.sqrt((errors**2).mean(axis=1))))
