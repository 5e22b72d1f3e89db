"""How many checks to fund, and which forecaster to run."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from settlewatch.analysis.advice.budget import MOST_CHECKS, BudgetCurve
from settlewatch.analysis.advice.models import Comparison, Score, compare_models
from settlewatch.analysis.backtest.policies import LivePlanner
from settlewatch.analysis.backtest.run import Period, read_past
from settlewatch.analysis.backtest.suspects import PastSuspects
from settlewatch.context import Context
from settlewatch.days import to_date
from settlewatch.plan.choice.worklist import usual_budget
from settlewatch.progress import Progress
from settlewatch.wording import counted, figure_text

_TOO_SHORT = (
    " The range is under two windows long, so checks had no time to add up and this overstates"
    " the residual: widen it before you decide."
)


@dataclass(frozen=True)
class Advice:
    rows: list[dict[str, Any]]
    conclusion: str
    assumptions: str


def advise_budget(
    context: Context,
    period: Period,
    limit: float | None,
    rng: np.random.Generator,
    progress: Progress,
) -> Advice:
    past, unit = read_past(context, period)
    plan, limit = context.settings.plan, limit or context.settings.total_residual_limit
    suspects, seed = PastSuspects(past, plan.flag_rate, rng.bytes(16)), rng.integers(2**63)

    def planner(checks: int) -> LivePlanner:
        budget, draws = usual_budget(plan, checks), np.random.default_rng(seed)
        return LivePlanner(budget, suspects, draws, is_attacked=False)

    curve = BudgetCurve(past, planner, progress)
    curve.survey(plan.budget)
    shown = set(curve.residual)
    needed = None if limit is None else curve.least_budget(limit)
    if needed:
        shown |= {needed - 1, needed}
    caution = "" if curve.is_settled else _TOO_SHORT
    common = {"limit": limit, "unit": unit}
    return Advice(
        [row | common for row in _budget_rows(curve, sorted(shown), plan.budget, limit)],
        _budget_conclusion(curve, plan.budget, limit, needed, unit),
        f"This is the average day from {to_date(curve.days[0])} to {to_date(curve.days[-1])} for"
        f" {counted(curve.series, 'market')}, with today's positions, the usual share of suspects"
        f" and spot checks, and every list finished.{caution}",
    )


def _budget_rows(
    curve: BudgetCurve, budgets: list[int], current: int, limit: float | None
) -> list[dict[str, Any]]:
    means = [curve.mean(budget) for budget in budgets]
    slopes = [*(-np.diff(means) / np.diff(budgets)).tolist(), None]
    return [
        {
            "budget": budget,
            "residual_exposure": mean,
            "worst_day": float(curve.residual[budget].max()),
            "exposure_cut": 1 - mean / means[0] if means[0] else None,
            "next_check_removes": slope,
            "is_current": budget == current,
            "meets_limit": None if limit is None else mean <= limit,
        }
        for budget, mean, slope in zip(budgets, means, slopes, strict=True)
    ]


def _budget_conclusion(
    curve: BudgetCurve, current: int, limit: float | None, needed: int | None, unit: str
) -> str:
    today = (
        f"With {counted(current, 'check')} a day, {figure_text(curve.mean(current))} of"
        f" {figure_text(curve.mean(0))} {unit} stays exposed, and one more check removes"
        f" {figure_text(max(0.0, curve.mean(current) - curve.mean(current + 1)))}"
    )
    if limit is None:
        return f"{today}; --limit finds the budget for a given residual."
    takes = f"over {MOST_CHECKS:,} checks" if needed is None else counted(needed, "check")
    return f"{today}; a limit of {figure_text(limit)} takes {takes} a day."


def advise_model(context: Context, period: Period, tolerance: float) -> Advice:
    past, unit = read_past(context, period)
    found = compare_models(past)
    best = found.recommended(tolerance)
    rows = [
        {
            **{key: getattr(score.model, key) for key in ("order", "window", "estimator", "basis")},
            "exposure": score.exposure,
            "exposure_after_best": score.after_best,
            "forecast_error": score.error,
            "error_change": _change(score.error, found.current.error),
            "forecasts_as_well": found.is_as_good(score, tolerance),
            "is_current": score is found.current,
            "is_recommended": score is best,
            "unit": unit,
        }
        for score in (found.current, *sorted(found.others, key=lambda score: score.after_best))
    ]
    return Advice(
        rows,
        _model_conclusion(found, best),
        f"Figures are means in {unit} over {counted(found.forecasts, 'forecast')} of"
        f" {counted(found.series, 'market')} from {to_date(past.first_day)} to"
        f" {to_date(past.last_day)}, each made before the prices it is judged on. Only models whose"
        f" error is at most {tolerance * 100:g}% above today's are recommended.",
    )


def _change(new: float, old: float) -> float | None:
    return new / old - 1 if old else None


def _model_conclusion(found: Comparison, best: Score) -> str:
    if best is found.current:
        return "Keep today's model: none that forecasts about as well is clearly harder to move."
    model = best.model
    return (
        f"Order {model.order} on {model.window} dates of {model.basis} ({model.estimator}) leaves"
        f" {1 - best.after_best / found.current.after_best:.0%} less exposure after the best check"
        f" than today's model, with a forecast error of {figure_text(best.error)} against"
        f" {figure_text(found.current.error)}."
    )
