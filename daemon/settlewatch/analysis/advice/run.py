"""Advice on how many checks to fund."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from settlewatch.analysis.advice.budget import MOST_CHECKS, BudgetCurve
from settlewatch.analysis.backtest.live_planner import LivePlanner
from settlewatch.analysis.backtest.run import Period, read_past
from settlewatch.analysis.backtest.weighing import PastEvidence
from settlewatch.context import Context
from settlewatch.days import to_date
from settlewatch.plan.choice.worklist import Budget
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
    past, unit = read_past(context, period, assessed=True)
    plan, limit = context.settings.plan, limit or context.settings.total_residual_limit
    evidence, seed = PastEvidence(past, plan.flag_rate, rng.bytes(16)), int(rng.integers(2**62))

    def planner(checks: int) -> LivePlanner:
        budget, draws = Budget.of(plan, checks), np.random.default_rng(seed + 1)
        return LivePlanner(budget, evidence, draws, is_attacked=False)

    curve = BudgetCurve(evidence, planner, seed, progress)
    curve.survey(plan.budget)
    shown = set(curve.tried)
    needed = None if limit is None else curve.least_budget(limit)
    if needed:
        shown |= {needed - 1, needed}
    caution = "" if curve.is_settled else _TOO_SHORT
    common = {"limit": limit, "unit": unit}
    return Advice(
        [row | common for row in _budget_rows(curve, sorted(shown), plan.budget, limit)],
        _budget_conclusion(curve, plan.budget, limit, needed, unit),
        f"This is the average day from {to_date(curve.days[0])} to {to_date(curve.days[-1])} for"
        f" {counted(curve.series, 'market')}, with today's positions, the set mix of reasons,"
        " and every list finished. Wrong money is what stays off the list of one error of ½ to 16"
        f" mean daily moves in a newest price.{caution}",
    )


def _budget_rows(
    curve: BudgetCurve, budgets: list[int], current: int, limit: float | None
) -> list[dict[str, Any]]:
    means = [curve.residual(budget) for budget in budgets]
    wrong = [curve.wrong_money(budget) for budget in budgets]
    slopes, wrong_slopes = (
        [*(-np.diff(values) / np.diff(budgets)).tolist(), None] for values in (means, wrong)
    )
    return [
        {
            "budget": budget,
            "money_left": wrong[at] / curve.planted_money if curve.planted_money else None,
            "wrong_money": wrong[at],
            "next_check_removes_wrong_money": wrong_slopes[at],
            "residual_exposure": mean,
            "worst_day": float(curve.tried[budget].residual.max()),
            "exposure_cut": 1 - mean / means[0] if means[0] else None,
            "next_check_removes": slopes[at],
            "is_current": budget == current,
            "meets_limit": None if limit is None else mean <= limit,
        }
        for at, (budget, mean) in enumerate(zip(budgets, means, strict=True))
    ]


def _budget_conclusion(
    curve: BudgetCurve, current: int, limit: float | None, needed: int | None, unit: str
) -> str:
    wrong = curve.wrong_money(current)
    today = (
        f"With {counted(current, 'check')} a day, an average error of"
        f" {figure_text(curve.planted_money)} {unit} leaves {figure_text(wrong)} of wrong money,"
        " and one more check removes"
        f" {figure_text(max(0.0, wrong - curve.wrong_money(current + 1)))}."
        f" In the worst case {figure_text(curve.residual(current))} of"
        f" {figure_text(curve.residual(0))} {unit} stays exposed, and one more check removes"
        f" {figure_text(max(0.0, curve.residual(current) - curve.residual(current + 1)))}"
    )
    if limit is None:
        return f"{today}; --limit finds the budget for a given residual."
    takes = f"over {MOST_CHECKS:,} checks" if needed is None else counted(needed, "check")
    return f"{today}; a limit of {figure_text(limit)} takes {takes} a day."
