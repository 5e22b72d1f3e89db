"""How far bad prices can push a linear or refitted forecast, and which checks help most.

Arrays in, arrays out. Importing this package loads only NumPy; Numba and SciPy load on first use.
"""

from settlewatch.risk.assessment import FAILED, FLAT, OK, Assessments, assess
from settlewatch.risk.defences import Defence, best_days, best_defence, loss_after_each
from settlewatch.risk.fitting import Fit, fit, forecast, forecast_matrix
from settlewatch.risk.model import Model, Threat, check
from settlewatch.risk.replay import Replay, strongest_attack
from settlewatch.risk.residuals import Residual, residual
from settlewatch.risk.scenario import Scenario
from settlewatch.risk.splice import Splice
from settlewatch.risk.targeted import Targeted, targeted_attack
from settlewatch.risk.worst import WorstCase, worst_case

__all__ = [
    "FAILED",
    "FLAT",
    "OK",
    "Assessments",
    "Defence",
    "Fit",
    "Model",
    "Replay",
    "Residual",
    "Scenario",
    "Splice",
    "Targeted",
    "Threat",
    "WorstCase",
    "assess",
    "best_days",
    "best_defence",
    "check",
    "fit",
    "forecast",
    "forecast_matrix",
    "loss_after_each",
    "residual",
    "strongest_attack",
    "targeted_attack",
    "worst_case",
]
