"""The security games behind the plan and the advice. Arrays in, arrays out."""

from settlewatch.games.drawing import draw
from settlewatch.games.inspection import Inspection, InspectionRules, coverage, solve_inspection
from settlewatch.games.investment import Investment, RiskCurve, solve_investment
from settlewatch.games.screening import Band, Screening, flag_band, solve_screening

__all__ = [
    "Band",
    "Inspection",
    "InspectionRules",
    "Investment",
    "RiskCurve",
    "Screening",
    "coverage",
    "draw",
    "flag_band",
    "solve_inspection",
    "solve_investment",
    "solve_screening",
]
