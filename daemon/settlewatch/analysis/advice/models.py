"""Other forecasters on the same dates: how far each can be moved, and how well it forecasts."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from settlewatch.analysis.backtest.past import Past
from settlewatch.errors import InvalidInput, TooLittleEvidence
from settlewatch.risk import EXPLOSIVE, FAILED, Model, Threat, assess, forecast
from settlewatch.series.figures import has_window, mean_moves
from settlewatch.series.panel import Floats, Indexes
from settlewatch.series.runs import spans
from settlewatch.series.windows import build_windows
from settlewatch.settings.schema import Method

_LEAST_FORECASTS = 50
_MOST_VALUES = 1_000_000
_MOST_SLOW_FORECASTS = 1_000
_MOST_SLOW_EXPOSURES = 40
"""An exposure costs a slow model dozens of fits, and a forecast only one."""
_NEAR_TIE = 0.02


@dataclass(frozen=True)
class Score:
    """One model's means over the forecasts, in money."""

    model: Model
    exposure: float
    after_best: float
    error: float
    """The root mean square over the horizon of the forecast less the prices that followed."""
    failure_share: float = 0.0
    """Of the windows assessed, those on which it failed or was explosive."""


@dataclass(frozen=True)
class ModelComparison:
    """A model in use and its rivals, scored on the same forecasts of the same series."""

    current: Score
    others: list[Score]
    forecasts: int
    series: int
    no_change_error: float = np.nan
    """The error of forecasting the last price."""

    def is_as_good(self, score: Score, tolerance: float) -> bool:
        return score.error <= (1 + tolerance) * self.current.error

    def recommended(self, tolerance: float) -> Score:
        """The hardest to move of those that forecast as well. A near tie goes to today's."""
        fit = [
            score
            for score in self.others
            if self.is_as_good(score, tolerance)
            and score.failure_share <= self.current.failure_share
        ]
        best = min(fit, key=lambda score: score.after_best, default=self.current)
        is_harder = best.after_best < (1 - _NEAR_TIE) * self.current.after_best
        return best if is_harder else self.current


class _Exposures(NamedTuple):
    moves: Floats
    """`[2, entries]` in price units: before and after the best check."""
    failure_share: float
    reasons: list[str]


def candidates(current: Model) -> list[Model]:
    """Lower orders, longer windows, the other estimators and the other basis."""
    base = replace(current, forecaster=None) if _fits(current) else Model(1, 3, current.horizon)
    if current.estimator == "fixed":
        base = replace(current, estimator="yule-walker", coefficients=None)
    other_basis = "changes" if base.basis == "levels" else "levels"
    other_estimator = "robust" if base.estimator == "yule-walker" else "yule-walker"
    found = []
    for window in (current.window, 2 * current.window, 3 * current.window):
        changes = [{"order": base.order}, {"order": 1}, {"estimator": other_estimator}]
        for change in (*changes, {"order": 1, "basis": other_basis, "mean": True}):
            with suppress(InvalidInput):  # too short a window for this one
                found.append(replace(base, window=window, **change))  # type: ignore[arg-type]
    return [model for model in dict.fromkeys(found) if model != current]


def compare_models(past: Past) -> ModelComparison:
    """Score the most common model and its candidates, on the series that use it."""
    method = _most_common(past)
    return _compare(past, method, candidates(method.model))


def score_other_functions(past: Past) -> tuple[list[ModelComparison], list[str]]:
    """Score each other user's function on its own series, or say why that cannot be done."""
    scored, problems = [], []
    for method in past.methods:
        if method.model.is_slow and method != _most_common(past):
            try:
                scored.append(_compare(past, method, []))
            except TooLittleEvidence as error:
                problems.append(f"{method.model.description} is left out. {error}")
    return scored, problems


def _fits(model: Model) -> bool:
    """Whether the window is long enough for the autoregression that a user's function replaces."""
    return model.window > model.inputs


def _most_common(past: Past) -> Method:
    return past.methods[int(np.bincount(past.method_of).argmax())]


def _compare(past: Past, method: Method, rivals: Sequence[Model]) -> ModelComparison:
    models, horizon = [method.model, *rivals], method.model.horizon
    width = max(model.window for model in models)
    entries = _forecast_dates(past, method, width)
    series = past.track.series_of(entries)
    value = past.value_per_point(series, mean_moves(past.panel, past.track, entries))
    followed = past.track.change[entries[:, None] + np.arange(1, horizon + 1)].cumsum(axis=1)
    changes = [_forecast_changes(past, entries, model) for model in models]
    errors = np.sqrt(((np.array([0 * followed, *changes]) - followed) ** 2).mean(axis=2)) * value
    is_scored = np.isfinite(errors).all(axis=0) & (value > 0)

    sample = np.flatnonzero(value > 0)
    sample = _spread(sample, _MOST_SLOW_EXPOSURES) if method.model.is_slow else sample
    assessed = [_exposures(past, entries[sample], model, method.threat) for model in models]
    exposures = np.array([each.moves for each in assessed]) * value[sample]
    is_assessed = np.isfinite(exposures).all(axis=(0, 1))
    if is_scored.sum() < _LEAST_FORECASTS or not is_assessed.any():
        raise TooLittleEvidence(
            f"Comparing models takes {_LEAST_FORECASTS} past forecasts, and there are"
            f" {is_scored.sum() * is_assessed.any()}. Each needs {width} dates of prices before it,"
            f" {horizon} after it and, once positions are set, a position and a point value."
            + "".join(f" On some, {reason}." for reason in assessed[0].reasons[:1])
        )
    no_change, *mean_errors = errors[:, is_scored].mean(axis=1).tolist()
    means = exposures[:, :, is_assessed].mean(axis=2).tolist()
    scores = [
        Score(model, exposure, after_best, error, each.failure_share)
        for model, (exposure, after_best), error, each in zip(
            models, means, mean_errors, assessed, strict=True
        )
    ]
    counts = int(is_scored.sum()), len(np.unique(series[is_scored]))
    return ModelComparison(scores[0], scores[1:], *counts, no_change)


def _forecast_dates(past: Past, method: Method, width: int) -> Indexes:
    series = np.flatnonzero(past.method_of == past.methods.index(method))
    if past.values is not None:
        series = series[past.values[series] > 0]
    begins = np.maximum(past.latest(series, past.first_day - 1) + 1, past.track.offsets[series])
    ends = past.latest(series, past.last_day) + 1 - method.model.horizon
    entries = spans(begins, np.maximum(begins, ends))
    most = _MOST_SLOW_FORECASTS if method.model.is_slow else _MOST_VALUES // width
    return _spread(entries[has_window(past.track, entries, width)], max(2 * _LEAST_FORECASTS, most))


def _spread(indexes: Indexes, most: int) -> Indexes:
    return indexes[np.linspace(0, len(indexes) - 1, min(most, len(indexes)), dtype=np.int64)]


def _forecast_changes(past: Past, entries: Indexes, model: Model) -> Floats:
    """From each window's last price. An explosive fit counts with the error that it makes."""
    values = build_windows(past.panel, past.track, entries, model.window).values
    return forecast(values, model) - values[:, -1:]


def _exposures(past: Past, entries: Indexes, model: Model, threat: Threat) -> _Exposures:
    windows = build_windows(past.panel, past.track, entries, model.window)
    found = assess(windows.values, model, threat, windows.splice)
    failures = int(np.isin(found.status, (FAILED, EXPLOSIVE)).sum())
    moves = threat.move(np.array([found.loss, found.loss_after_best]), model.horizon)
    return _Exposures(moves, failures / max(1, len(entries)), list(found.reasons.values()))
