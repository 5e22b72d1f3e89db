"""Everything behind one series' exposure on one date. Nothing here writes."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from settlewatch.analysis.history import SeriesWindow
from settlewatch.contracts import contract_label
from settlewatch.days import to_date
from settlewatch.errors import TooLittleEvidence
from settlewatch.figures import known
from settlewatch.portfolio.money import money
from settlewatch.risk import FLAT, OK, Assessments, Scenario, assess, fit, residual, worst_case
from settlewatch.series.panel import Floats
from settlewatch.series.residuals import room_scales

_SPARE_LAGS = 5


@dataclass(frozen=True)
class Explanation:
    """How one window's figures come about. Losses are in price².

    Arrays by price follow the window's stored prices. With a user's own forecaster there are no
    coefficients, and the paper's fixed-model figures are None.
    """

    window: SeriesWindow
    filter_shift: Floats
    """By date: what the robust filter added to the window before the fit."""
    coefficients: Floats | None
    forecast: Floats
    attack_size: float
    loss: float
    residual_loss: float
    """What the checks made and the evidence leave."""
    loss_after: Floats
    """By price: what verifying it too would leave of that. NaN where it is verified."""
    best: int
    """The price whose check leaves the least, evidence aside, or -1 if all are verified."""
    loss_after_best: float | None
    """What it leaves, evidence aside."""
    next_check: int
    """A price that may be wrong, or else the one whose check cuts the residual most, or -1."""
    attack: Floats
    """By price: the worst errors that checks and evidence still allow."""
    attacked_forecast: Floats
    """To first order."""
    fixed_loss: float | None
    fixed_best_date: date | None
    fixed_loss_after_best: float | None


@dataclass(frozen=True)
class Diagnostic:
    """The Ljung-Box test of the fit's one-step errors. A small p-value means pattern is left."""

    statistic: float
    p_value: float
    lags: int
    errors: int


def explain(window: SeriesWindow) -> Explanation:
    model, threat, found = window.method.model, window.method.threat, assess_window(window)
    assert found.sensitivity is not None
    sensitivity, size = found.sensitivity[0], float(found.attack_size[0])
    scales = room_scales(window.room, size)
    checked = residual(sensitivity, window.verified, size, threat)
    left = residual(sensitivity * scales, window.verified, size, threat)
    verified = np.flatnonzero(window.verified).tolist()
    after_checks = checked.loss if verified else float(found.loss[0])
    attack = (
        worst_case(Scenario.under(threat, sensitivity * scales, size, verified)).attack * scales
    )
    fitted, is_own = fit(window.values[None], model), model.forecaster is not None
    return Explanation(
        window=window,
        filter_shift=fitted.filter_shift[0],
        coefficients=None if is_own else fitted.coefficients[0],
        forecast=fitted.forecast[0],
        attack_size=size,
        loss=float(found.loss[0]),
        residual_loss=min(left.loss, after_checks) if (scales < 1).any() else after_checks,
        loss_after=left.loss_after,
        best=checked.best,
        loss_after_best=known(checked.loss_after_best),
        next_check=window.doubtful if window.doubtful >= 0 else left.best,
        attack=attack,
        attacked_forecast=fitted.forecast[0] + sensitivity @ attack,
        fixed_loss=known(found.fixed_loss[0]),
        fixed_best_date=None if is_own else to_date(window.days[found.fixed_best[0]]),
        fixed_loss_after_best=known(found.fixed_loss_after_best[0]),
    )


def assess_window(window: SeriesWindow) -> Assessments:
    """Assess one window, and refuse it with the reason if it has no figures."""
    model, threat = window.method.model, window.method.threat
    found = assess(window.values[None], model, threat, window.splice, keep_sensitivity=True)
    if found.status[0] != OK:
        name = f"the window of {window.name} up to {to_date(window.days[-1])}"
        if found.status[0] == FLAT:
            raise TooLittleEvidence(f"{name} is flat, so it has no figures")
        raise TooLittleEvidence(f"{name} has no figures: {found.reasons[0]}")
    return found


def diagnose(explanation: Explanation) -> Diagnostic | None:
    """Test an autoregression's errors, unless they are too few or do not vary."""
    if explanation.coefficients is None:
        return None
    from statsmodels.stats.diagnostic import acorr_ljungbox  # It takes a second to import.

    window, model = explanation.window, explanation.window.method.model
    prices = window.values - window.values[-1] + explanation.filter_shift
    series = np.diff(prices) if model.basis == "changes" else prices
    # The mean only adds a constant to the errors, which the test takes out again.
    errors = np.convolve(series, [1, *-explanation.coefficients], "valid")
    fitted = 0 if model.estimator == "fixed" else model.order
    lags = min(fitted + _SPARE_LAGS, len(errors) - 1)
    if lags <= fitted or np.ptp(errors) <= 1e-9 * np.ptp(prices):
        return None
    test = acorr_ljungbox(errors, lags=[lags], model_df=fitted).iloc[0]
    return Diagnostic(float(test["lb_stat"]), float(test["lb_pvalue"]), lags, len(errors))


def exposure_of(window: SeriesWindow, loss: float) -> float | None:
    """A loss as money in the window's unit; None if the loss or the value of a point is unknown."""
    move = window.method.threat.move(loss, window.method.model.horizon)
    return known(float(money(window.value_per_point, move)))


def window_row(window: SeriesWindow) -> dict[str, Any]:
    return {
        "market": window.market,
        "series": window.name,
        "contract": contract_label(int(window.price_contracts[window.splice.anchor[0]])),
        "date": to_date(window.days[-1]),
        "unit": window.unit,
    }


def stored_price_rows(window: SeriesWindow) -> list[dict[str, Any]]:
    return [
        {
            "date": to_date(window.price_days[column]),
            "contract": contract_label(int(window.price_contracts[column])),
            "settle": float(window.price_settles[column]),
            "verified": bool(window.verified[column]),
            "room": known(window.room[column]),
        }
        for column in range(len(window.verified))
    ]


def explanation_row(explanation: Explanation) -> dict[str, Any]:
    """The figures under the names that `exposure` uses, with a row in `prices` for each price."""
    window, prices = explanation.window, _price_rows(explanation)
    best = prices[explanation.best] if explanation.best >= 0 else {}
    following = prices[explanation.next_check] if explanation.next_check >= 0 else {}
    reason = "doubtful" if window.doubtful >= 0 else "exposure"
    coefficients = explanation.coefficients
    return window_row(window) | {
        "model": window.method.model.description,
        "attack_size": explanation.attack_size,
        "loss": explanation.loss,
        "residual_loss": explanation.residual_loss,
        "exposure": exposure_of(window, explanation.loss),
        "residual_exposure": exposure_of(window, explanation.residual_loss),
        "best_date": best.get("date"),
        "best_contract": best.get("contract"),
        "loss_after_best": explanation.loss_after_best,
        "next_check_date": following.get("date"),
        "next_check_contract": following.get("contract"),
        "next_check_reason": reason if following else None,
        "fixed_loss": explanation.fixed_loss,
        "fixed_best_date": explanation.fixed_best_date,
        "fixed_loss_after_best": explanation.fixed_loss_after_best,
        "coefficients": None if coefficients is None else coefficients.tolist(),
        "forecast": explanation.forecast.tolist(),
        "attacked_forecast": explanation.attacked_forecast.tolist(),
        "dates": [to_date(day) for day in window.days],
        "window": window.values.tolist(),
        "filled_changes": int(window.filled.sum()),
        "prices": prices,
    }


def _price_rows(explanation: Explanation) -> list[dict[str, Any]]:
    window, before = explanation.window, explanation.residual_loss
    values = window.values[window.price_positions].tolist()
    shifts = explanation.filter_shift[window.price_positions].tolist()
    return [
        row
        | {
            "window_value": values[column],
            "filtered_value": values[column] + shifts[column] if shifts[column] else None,
            "attack": float(explanation.attack[column]),
            "loss_after": known(after),
            "loss_cut": known(max(1 - after / before, 0.0)) if before else None,
            "exposure_cut": known(max(1 - (after / before) ** 0.5, 0.0)) if before else None,
            "exposure_after": exposure_of(window, after),
            "best": column == explanation.best,
            "next": column == explanation.next_check,
            "doubtful": column == window.doubtful,
        }
        for column, (row, after) in enumerate(
            zip(stored_price_rows(window), explanation.loss_after.tolist(), strict=True)
        )
    ]
