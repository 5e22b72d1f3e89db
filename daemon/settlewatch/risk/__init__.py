"""How far bad prices can push a linear or refitted forecast, and which checks help most.

Arrays in, arrays out. Importing this package loads only NumPy; Numba and SciPy load on first use.
"""

from settlewatch.risk.assessment import FAILED, FLAT, OK, Assessments, assess
from settlewatch.risk.fitting import Fit, fit, forecast, forecast_matrix
from settlewatch.risk.model import Model, Threat, check
from settlewatch.risk.residuals import Residual, residual
from settlewatch.risk.splice import Splice

__all__ = [
    "FAILED",
    "FLAT",
    "OK",
    "Assessments",
    "Fit",
    "Model",
    "Residual",
    "Splice",
    "Threat",
    "assess",
    "check",
    "fit",
    "forecast",
    "forecast_matrix",
    "residual",
]
