"""Which forecaster to run: the rows and sentences of `advise model`."""

from typing import Any

from settlewatch.analysis.advice.models import (
    ModelComparison,
    Score,
    compare_models,
    score_other_functions,
)
from settlewatch.analysis.advice.run import Advice
from settlewatch.analysis.backtest.run import Period, read_past
from settlewatch.context import Context
from settlewatch.days import to_date
from settlewatch.risk import Model
from settlewatch.wording import counted, figure_text


def advise_model(context: Context, period: Period, tolerance: float) -> Advice:
    past, unit = read_past(context, period)
    found = compare_models(past)
    best = found.recommended(tolerance)
    rows = [
        _row(score, found, unit)
        | {
            "error_change": _change(score.error, found.current.error),
            "forecasts_as_well": found.is_as_good(score, tolerance),
            "is_current": score is found.current,
            "is_recommended": score is best,
        }
        for score in (found.current, *sorted(found.others, key=lambda score: score.after_best))
    ]
    others, problems = score_other_functions(past)
    rows += [_row(other.current, other, unit) | {"on_other_markets": True} for other in others]
    assumptions = (
        f"Figures are means in {unit} over {counted(found.forecasts, 'forecast')} of"
        f" {counted(found.series, 'market')} from {to_date(past.first_day)} to"
        f" {to_date(past.last_day)}, each made before the prices it is judged on. Only models whose"
        f" error is at most {tolerance * 100:g}% above today's are recommended."
    )
    return Advice(rows, _conclusion(found, best), " ".join([assumptions, *problems]))


def _row(score: Score, comparison: ModelComparison, unit: str) -> dict[str, Any]:
    return _settings(score.model) | {
        "exposure": score.exposure,
        "exposure_after_best": score.after_best,
        "forecast_error": score.error,
        "no_change_error": comparison.no_change_error,
        "error_change": None,
        "failure_share": score.failure_share,
        "forecasts_as_well": None,
        "is_current": False,
        "is_recommended": False,
        "on_other_markets": False,
        "unit": unit,
    }


def _settings(model: Model) -> dict[str, Any]:
    """The keys of `model` in the settings. Those that do not apply are None."""
    keys = {key: getattr(model, key) for key in ("order", "window", "estimator", "basis", "mean")}
    if model.forecaster is None:
        return keys | {"python": None}
    return dict.fromkeys(keys) | {"window": model.window, "python": str(model.forecaster)}


def _change(new: float, old: float) -> float | None:
    return new / old - 1 if old else None


def _conclusion(found: ModelComparison, best: Score) -> str:
    current = found.current
    no_change = (
        f" Forecasting no change has an error of {figure_text(found.no_change_error)}, which"
        f" today's model {'beats' if current.error < found.no_change_error else 'does not beat'}."
    )
    if current.failure_share:
        no_change += f" It fails or is explosive on {current.failure_share:.1%} of windows."
    if best is current:
        return (
            "Keep today's model: none that forecasts about as well is clearly harder to move."
            + no_change
        )
    model = best.model
    fit = model.estimator + ", no mean" * (not model.mean)
    return (
        f"Order {model.order} on {model.window} dates of {model.basis} ({fit}) leaves"
        f" {1 - best.after_best / current.after_best:.0%} less exposure after the best check"
        f" than today's model, with a forecast error of {figure_text(best.error)} against"
        f" {figure_text(current.error)}.{no_change}"
    )
