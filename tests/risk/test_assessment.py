import json
import subprocess
import sys
from dataclasses import fields

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from settlewatch.errors import InvalidInput
from settlewatch.risk import (
    FAILED,
    FLAT,
    OK,
    Model,
    Scenario,
    Splice,
    Threat,
    assess,
    fit,
    residual,
    worst_case,
)
from tests.risk import plain

WEIGHTS = (3, 1, 0, 0.5, 1, 1, 2)
THREATS = [Threat(attack, loss, horizon_weights=WEIGHTS) for attack, loss in plain.PAIRS] + [
    Threat(),
    Threat(correlation=0.8, size=2),
    Threat(loss_norm="l1", correlation=-0.4, size=0.3, size_unit="price"),
]


def rows_of(splice, rows):
    return Splice(*(getattr(splice, field.name)[rows] for field in fields(splice)))


def losses_by_deletion(scenario):
    days = range(scenario.matrix.shape[1])
    return np.array([worst_case(scenario.verifying(day)).loss for day in days])


def test_real_windows_match_an_independent_implementation(shared):
    cases = json.loads((shared / "reference" / "exposure.json").read_text())
    windows = [case["window"] for case in cases]
    found = assess(windows)
    assert_allclose(fit(windows).coefficients, [case["theta"] for case in cases], rtol=1e-8)
    for name in ("attack_size", "window_loss", "fixed_loss", "fixed_loss_after_best"):
        assert_allclose(getattr(found, name), [case[name] for case in cases], rtol=1e-6)
    for case, best in zip(cases, found.fixed_best, strict=True):
        assert case["dates"][best] == case["fixed_best_date"]


@pytest.mark.parametrize("threat", THREATS, ids=str)
def test_figures_match_the_general_solver_on_spliced_windows(threat):
    windows, splice = plain.walks(1, 6), plain.random_splice(2, 6)
    found, fitted = (
        assess(windows, threat=threat, splice=splice, keep_sensitivity=True),
        fit(windows),
    )
    for item, size in enumerate(found.attack_size):
        by_price = fitted.sensitivity[item] @ splice.matrix(item)
        assert_allclose(found.sensitivity[item, :, : by_price.shape[1]], by_price, atol=1e-12)
        for matrix, offset, loss, best, left in (
            (by_price, 0, found.loss, found.best, found.loss_after_best),
            (
                fitted.fixed_sensitivity[item],
                16,
                found.fixed_loss,
                found.fixed_best,
                found.fixed_loss_after_best,
            ),
        ):
            scenario = Scenario.under(threat, matrix, size)
            after = losses_by_deletion(scenario)
            assert loss[item] == pytest.approx(worst_case(scenario).loss, rel=1e-10)
            assert left[item] == pytest.approx(after.min(), rel=1e-10)
            assert best[item] - offset == np.flatnonzero(after <= after.min() * (1 + 1e-11))[-1]
        unspliced = Scenario.under(threat, fitted.sensitivity[item], size)
        assert found.window_loss[item] == pytest.approx(worst_case(unspliced).loss, rel=1e-10)


@pytest.mark.parametrize("threat", THREATS, ids=str)
@pytest.mark.parametrize("compiled", [False, True])
def test_residuals_match_the_general_solver_whatever_the_padding(threat, compiled):
    rng = np.random.default_rng(3)
    stack, verified = rng.normal(size=(4, 7, 9)), rng.random((4, 9)) < 0.3
    padded = np.pad(stack, ((0, 0), (0, 0), (0, 3)))
    flags = np.pad(verified, ((0, 0), (0, 3)), constant_values=True)
    found = residual(padded, flags, np.full(4, 1.5), threat, compiled=compiled)
    for item in range(4):
        scenario = Scenario.under(threat, stack[item], 1.5, np.flatnonzero(verified[item]))
        after = np.where(verified[item], np.nan, losses_by_deletion(scenario))
        assert found.loss[item] == pytest.approx(worst_case(scenario).loss, rel=1e-10)
        assert_allclose(found.loss_after[item, :9], after, rtol=1e-10)
        alone = residual(stack[item], verified[item], 1.5, threat)
        assert alone.best == found.best[item]
        assert alone.loss_after_best == pytest.approx(np.nanmin(after), rel=1e-10)


@pytest.mark.parametrize("threat", THREATS, ids=str)
@pytest.mark.parametrize("compiled", [False, True])
def test_the_last_check_leaves_nothing(threat, compiled):
    matrix = np.random.default_rng(4).normal(size=(7, 3))
    last = residual(matrix, [True, False, True], 1, threat, compiled=compiled)
    assert (last.best, last.loss_after_best) == (1, 0)
    done = residual(matrix, [True] * 3, 1, threat, compiled=compiled)
    assert (done.loss, done.best) == (0, -1)
    assert np.isnan(done.loss_after_best)


@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (2, 2), (3, 3), (7, 4), (7, 21), (25, 30)])
def test_the_secular_equation_survives_repeated_and_missing_eigenvalues(shape):
    rng = np.random.default_rng(5)
    sparse = rng.integers(-1, 2, (60, *shape)) * (rng.random((60, *shape)) < 0.3)
    nearly = np.eye(*shape) + 10.0 ** rng.uniform(-17, -2, (60, 1, 1)) * rng.normal(
        size=(60, *shape)
    )
    graded = rng.normal(size=(60, *shape)) * 10.0 ** rng.uniform(-8, 8, (60, 1, shape[1]))
    stack = np.concatenate([sparse, sparse + nearly - np.eye(*shape), nearly, graded])
    nothing = np.zeros((len(stack), shape[1]), bool)
    fast, lapack = (residual(stack, nothing, 1, compiled=choice) for choice in (True, False))
    assert_allclose(fast.loss, lapack.loss, rtol=1e-12)
    assert (np.abs(fast.loss_after - lapack.loss_after) <= 1e-12 * lapack.loss[:, None]).all()


@pytest.mark.parametrize(
    ("model", "threat"),
    [(Model(), threat) for threat in THREATS]
    + [(Model(estimator="robust"), Threat()), (Model(basis="changes"), Threat())]
    + [(Model(estimator="ols"), Threat())],
    ids=str,
)
def test_a_window_has_the_same_bits_in_any_batch(model, threat):
    count = 9_000 if threat == Threat() else 150
    windows, splice = plain.walks(6, count), plain.random_splice(7, 150)
    splice = rows_of(splice, np.arange(count) % 150)
    windows[::3, 9] += 6
    windows[5], windows[6, 2] = 1, np.nan
    whole = assess(windows, model, threat, splice, keep_forecast=True)
    for rows in [*np.arange(12)[:, None], np.arange(count)[:-80:-1]]:
        part = assess(windows[rows], model, threat, rows_of(splice, rows), keep_forecast=True)
        for name in {field.name for field in fields(part)} - {"sensitivity", "reasons"}:
            assert_array_equal(getattr(part, name), getattr(whole, name)[rows])


@pytest.mark.parametrize("threat", THREATS, ids=str)
@pytest.mark.parametrize("estimator", ["yule-walker", "robust"])
def test_a_bad_window_gets_a_status_and_no_figures(estimator, threat):
    windows = plain.walks(8, 6)
    windows[1], windows[2, 4], windows[3, 20], windows[4] = 0.1, np.nan, np.inf, windows[4] * 1e200
    found = assess(windows, Model(estimator=estimator), threat, keep_sensitivity=True)
    assert found.status.tolist() == [OK, FLAT, FAILED, FAILED, FAILED, OK]
    assert_array_equal(np.isnan(found.loss), found.status != OK)
    assert_array_equal(found.best < 0, found.status != OK)
    assert not found.sensitivity[1:5].any()


@pytest.mark.parametrize("model", [Model(), Model(basis="changes"), Model(estimator="robust")])
@pytest.mark.parametrize(
    ("tick", "level"), [(2.0**-27, 2.0**-20), (2.0**20, 1e9), (-0.25, -40), (2.0**-16, 1e9)]
)
def test_figures_follow_the_tick_and_ignore_the_level(model, tick, level):
    ticks = np.round(4 * plain.walks(9, 20)) - 400
    expected, found = assess(ticks, model), assess(level + tick * ticks, model)
    assert (found.status == OK).all()
    assert_allclose(found.loss, expected.loss * tick**2, rtol=1e-9)
    assert_array_equal(found.best, expected.best)


@pytest.mark.parametrize("scale", [1e-161, 1e-200])
def test_moves_too_small_to_square_are_a_failure_and_not_flat(scale):
    fixed = Model(order=1, estimator="fixed", coefficients=(0.5,))
    for model in (Model(), fixed):
        assert assess(plain.walks(10, 1) * scale, model).status.tolist() == [FAILED]


def test_one_tick_in_a_flat_window_is_assessed_like_any_move():
    steps = np.triu(np.ones((21, 21)))[1:]
    assert_allclose(assess(1e9 + steps / 1024).loss * 1024**2, assess(steps).loss, equal_nan=False)


def test_no_windows_give_no_figures():
    assert assess(np.empty((0, 21)), keep_sensitivity=True).sensitivity.shape == (0, 7, 21)


def test_a_splice_outside_its_columns_is_refused():
    splice = plain.random_splice(10, 2)
    splice.ends[1, 3] = 99
    with pytest.raises(InvalidInput, match="outside its columns"):
        assess(plain.walks(11, 2), splice=splice)


def test_residuals_and_worst_cases_load_only_numpy():
    script = (
        "import sys; from settlewatch.risk import *;"
        "residual([[1, 2]], [True, False], 1); best_days(Scenario([[1, 2]]));"
        "sys.exit(bool({'numba', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
