"""How far bad prices can push a linear or refitted forecast, and which checks help most.

Arrays in, arrays out. Importing this package loads only NumPy; Numba and SciPy load on first use.
"""

from settlewatch.risk.assessment import EXPLOSIVE, FAILED, FLAT, OK, Assessments, assess
from settlewatch.risk.autoregression import Fit, forecast_matrix
from settlewatch.risk.defences import Defence, best_days, best_defence, loss_after_each
from settlewatch.risk.fitting import fit, forecast
from settlewatch.risk.forecaster import Forecaster, Forecasts
from settlewatch.risk.model import Model, Threat, check
from settlewatch.risk.python_function import PythonFunction
from settlewatch.risk.replay import Replay, strongest_attack
from settlewatch.risk.residuals import Residual, half_widths, residual
from settlewatch.risk.scenario import Scenario
from settlewatch.risk.splice import Splice
from settlewatch.risk.targeted import Targeted, targeted_attack
from settlewatch.risk.worst import WorstCase, worst_case

__all__ = [
    "EXPLOSIVE",
    "FAILED",
    "FLAT",
    "OK",
    "Assessments",
    "Defence",
    "Fit",
    "Forecaster",
    "Forecasts",
    "Model",
    "PythonFunction",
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
    "half_widths",
    "loss_after_each",
    "residual",
    "strongest_attack",
    "targeted_attack",
    "worst_case",
]
