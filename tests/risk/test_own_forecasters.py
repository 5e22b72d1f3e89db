"""A user's own forecaster: in this process, and as a function in worker processes."""

import os
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.forecasters import manual_examples, replay_tightly
from settlewatch import risk
from settlewatch.errors import InvalidInput
from settlewatch.risk import FAILED, FLAT, OK, Model, PythonFunction, Threat, assess, forecast
from tests.risk import plain

PLAIN_AR = """
    def f(prices, horizon):
        y = prices - prices.mean()
        r = np.array([y[k:] @ y[: len(y) - k] for k in range(6)])
        theta = np.linalg.solve(r[abs(np.arange(5)[:, None] - np.arange(5))], r[1:])
        path = list(y)
        for _ in range(horizon):
            path.append(theta @ path[:-6:-1])
        return prices.mean() + np.array(path[-horizon:])
"""


@pytest.fixture
def own(tmp_path):
    def own(source, time_limit=10):
        (tmp_path / "own.py").write_text("import numpy as np\n" + textwrap.dedent(source))
        return Model(forecaster=PythonFunction(f"{tmp_path}/own.py:f", time_limit))

    return own


@pytest.mark.parametrize("scale", [1e-6, 1, -1e5])
def test_the_autoregression_as_a_plain_function_has_the_built_in_figures(own, scale):
    windows, splice = scale * plain.walks(1, 20), plain.random_splice(1, 20)
    windows[::4, -1] += 8 * scale
    found, expected = (
        assess(windows, model, splice=splice, keep_forecast=True)
        for model in (own(PLAIN_AR), Model())
    )
    for name in ("loss", "window_loss", "loss_after_best", "best", "forecast", "half_width"):
        assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-5, err_msg=name)
    assert (found.status == OK).all() and (found.fixed_best == -1).all()
    assert np.isnan([found.fixed_loss, found.fixed_loss_after_best]).all()


def test_the_built_in_model_is_itself_a_forecaster():
    windows, model = plain.walks(2, 5), Model(forecaster=lambda windows, _: risk.fit(windows))
    assert_array_equal(assess(windows, model).loss, assess(windows).loss)


@pytest.mark.parametrize(
    ("spoil", "tolerance"),
    [
        (lambda f: f + 1e-5 * np.sin(1e9 * f), 0.01),
        (lambda f: f.astype(np.float32), 0.01),
        (lambda f: f.round(2), 0.1),
    ],
    ids=["a tolerance", "single precision", "rounding to a tick"],
)
def test_an_inexact_forecaster_does_not_swamp_the_differences(spoil, tolerance):
    windows, model = plain.walks(3, 30), Model(forecaster=lambda w, _: spoil(forecast(w)))
    assert_allclose(assess(windows, model).loss ** 0.5, assess(windows).loss ** 0.5, rtol=tolerance)


@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_an_optimiser_that_stops_short_in_the_markets_unit_is_measured_in_daily_moves(scale):
    def stopping_short(windows, _):
        exact, move = forecast(windows), np.diff(windows).std(axis=1, keepdims=True)
        return exact + move * np.sin(1e9 * exact / move) * np.where(
            abs(np.log(move)) < 3, 1e-5, 0.3
        )

    windows = scale * plain.walks(3, 10)
    found = assess(windows, Model(forecaster=stopping_short))
    assert_allclose(found.loss**0.5, assess(windows).loss ** 0.5, rtol=0.01)


def test_a_model_that_depends_on_the_unit_is_measured_in_the_markets_own():
    def penalised(windows, horizon):
        changes = np.diff(windows)
        weight = (changes[:, 1:] * changes[:, :-1]).sum(axis=1) / (1 + (changes**2).sum(axis=1))
        return windows[:, -1:] + (weight * changes[:, -1])[:, None] * np.ones(horizon)

    def inexact(windows, horizon):
        exact = penalised(windows, horizon)
        return exact + 1e-7 * np.sin(1e9 * exact)

    windows = 0.05 * plain.walks(3, 10)
    found, expected = (assess(windows, Model(forecaster=f)).loss for f in (inexact, penalised))
    assert_allclose(found, expected, rtol=0.002)


@pytest.mark.parametrize("beyond", [5.0, np.nan])
def test_a_leap_or_a_failure_just_beside_the_window_is_no_slope(beyond):
    window = plain.walks(4, 1)

    def leaping(windows, _):
        return forecast(windows) + np.where(windows[:, 9:10] > window[0, 9] + 1e-6, beyond, 0)

    assert_allclose(assess(window, Model(forecaster=leaping)).loss, assess(window).loss, rtol=0.01)


def test_a_kink_is_not_taken_for_no_sensitivity():
    window = np.r_[plain.walks(5, 1, 19)[0], 200, 200]
    model = Model(horizon=1, forecaster=lambda w, _: w.max(axis=1, keepdims=True))
    assert_allclose(risk.fit([window], model).sensitivity[0, 0, -2:], 0.5)


def test_a_function_may_give_its_own_sensitivity(own):
    model = own("""
        from settlewatch.risk import Forecasts
        def f(prices, horizon):
            return Forecasts(np.zeros(horizon), np.full((horizon, len(prices)), 2.0))
    """)
    found = assess(plain.walks(6, 2), model, Threat(size_unit="price"))
    assert_allclose(found.loss, 4 * 7 * 21)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("raise ValueError('no\\ngood')", "own.py:f failed: ValueError: no good (line 6)"),
        ("return [np.nan] * horizon", "NaN"),
        ("return None", "real numbers"),
        ("return prices", "the horizon is 7, but its forecast has 21 values"),
        ("while True: pass", "took longer than 0.5 s"),
        ("sys.exit(3)", "SystemExit"),
        ("os._exit(3)", "ended its process (exit status 3)"),
        ("os.kill(os.getpid(), 9)", "ended its process (Killed)"),
        ("return np.random.default_rng().normal(size=horizon)", "fixed seed"),
    ],
)
def test_a_bad_window_fails_with_a_reason_and_spares_the_rest(own, fault, reason):
    source = f"""
        import os, sys
        def f(prices, horizon):
            if prices[0] > 500:
                {fault}
            return [prices[-1]] * horizon
    """
    windows = plain.walks(7, 5)
    windows[1] += 1000
    windows[2], windows[3, 0] = 4, np.nan
    found = assess(windows, own(source, time_limit=0.5))
    assert found.status.tolist() == [OK, FAILED, FLAT, FAILED, OK]
    assert reason in found.reasons[1]
    assert_allclose(found.loss[[0, 4]], 7 * found.attack_size[[0, 4]] ** 2)


@pytest.mark.parametrize(
    ("source", "reason"),
    [("def f(:", "SyntaxError"), ("import nowhere", "nowhere"), ("f = 1", "has no function f")],
)
def test_a_function_that_cannot_be_loaded_fails_every_window(own, source, reason):
    found = assess(plain.walks(8, 200), own(source))
    assert (found.status == FAILED).all()
    assert "cannot be loaded" in found.reasons[199] and reason in found.reasons[199]


def counting(log, body):
    return f"""
        import os, time
        def f(prices, horizon):
            with open({str(log)!r}, "a") as log:
                print(os.getpid(), file=log)
            {body}
    """


def test_a_function_that_always_hangs_is_given_up(own, tmp_path):
    model = own(counting(tmp_path / "log", "time.sleep(60)"), time_limit=0.05)
    assert np.isnan(forecast(plain.walks(9, 200), model)).all()
    assert len((tmp_path / "log").read_text().split()) <= 8 + os.cpu_count()


def test_a_window_is_fitted_once_until_the_file_changes(own, tmp_path):
    log, windows = tmp_path / "log", plain.walks(10, 1).repeat(3, axis=0)
    model = own(counting(log, "return [prices[-1]] * horizon"))
    first, digest = assess(windows, model), model.digest
    assess(windows, model), forecast(windows, model), risk.fit(windows, model)
    assert len(log.read_text().split()) == 2 * 21 + 6
    assert own(counting(log, "return [2 * prices[-1]] * horizon")) == model
    assert model.digest != digest
    assert_allclose(assess(windows, model).loss, 4 * first.loss)


@pytest.mark.skipif(os.cpu_count() < 2, reason="it takes two cores")
def test_batches_use_every_core_and_let_a_single_window_by(own, tmp_path):
    log, gate = tmp_path / "log", tmp_path / "gate"
    wait = f"while prices[0] > 500 and not os.path.exists({str(gate)!r}): time.sleep(0.01)"
    model = own(counting(log, f"{wait}\n            return prices[-horizon:]"), time_limit=60)
    log.touch()
    with ThreadPoolExecutor(2) as threads:
        batch, _ = (
            threads.submit(forecast, level + plain.walks(11, 2 * os.cpu_count()), model)
            for level in (1000, 2000)
        )
        while len(set(log.read_text().split())) < os.cpu_count() and not batch.done():
            time.sleep(0.01)
        single = forecast(plain.walks(12, 1), model)
        assert not batch.done()
        gate.touch()
    assert np.isfinite(single).all() and np.isfinite(batch.result()).all()


def test_a_module_is_found_without_running_it_here(tmp_path, monkeypatch):
    package = tmp_path / "quant" / "models"
    package.mkdir(parents=True)
    (tmp_path / "quant/__init__.py").write_text(f"import os\nassert os.getpid() != {os.getpid()}")
    (package / "last.py").write_text("def f(prices, horizon): return prices[-horizon:]")
    monkeypatch.syspath_prepend(tmp_path)
    model, windows = Model(forecaster=PythonFunction("quant.models.last:f")), plain.walks(13, 1)
    assert_array_equal(forecast(windows, model), windows[:, -7:])
    (package / "last.py").write_text("def f(prices, horizon): return prices[:+horizon]")
    assert_array_equal(forecast(windows, model), windows[:, :7])


@pytest.mark.parametrize("reference", ["own.py", "own.py:", ":f", "a b:f", "own.py:f()"])
def test_a_malformed_reference_is_refused(reference):
    with pytest.raises(InvalidInput, match=r"FILE\.py:FUNCTION"):
        PythonFunction(reference)


def test_an_attack_is_replayed_on_the_real_prices_and_nears_the_full_search(own):
    window = plain.walks(14, 1)[0]
    found, full = (risk.strongest_attack(window, model) for model in (own(PLAIN_AR), Model()))
    assert found.replayed_loss == pytest.approx(full.replayed_loss, rel=0.02)
    for model in (Model(mean=False), Model(forecaster=lambda w, h: np.log(w[:, -h:]))):
        found = risk.strongest_attack(window, model, target=0.0)
        assert_allclose(found.attacked_forecast, forecast([window + found.attack], model)[0])


@pytest.mark.parametrize("threat", [Threat(correlation=0.4), *(Threat(n) for n in plain.NORMS)])
def test_a_half_width_is_the_worst_case_of_its_step_alone(threat):
    splice = plain.random_splice(2, 1)
    found = assess(
        plain.walks(15, 1), Model(), threat, splice, keep_sensitivity=True, keep_forecast=True
    )
    steps = [
        risk.worst_case(risk.Scenario.under(threat, row[None], found.attack_size[0])).loss ** 0.5
        for row in found.sensitivity[0]
    ]
    assert_allclose(found.half_width[0], steps)
    assert_allclose(risk.half_widths(found.sensitivity, found.attack_size, threat)[0], steps)


@pytest.mark.filterwarnings("ignore")
def test_the_manuals_examples_report_what_a_refit_does(tmp_path):
    (tmp_path / "models.py").write_text(manual_examples())
    examples, window = {}, plain.walks(16, 1)
    exec(manual_examples(), examples)
    for name in ("smoothing", "ridge", "arima"):
        model = Model(forecaster=PythonFunction(f"{tmp_path}/models.py:{name}"))
        fitted = risk.fit(window, model)
        _, gains, directions = np.linalg.svd(fitted.sensitivity[0])
        up, down = (examples[name](window[0] + size * directions[0], 7) for size in (0.02, -0.02))
        assert np.linalg.norm(up - down) / 0.04 == pytest.approx(gains[0], rel=0.05), name
    share = replay_tightly(window[0], fitted.sensitivity[0], in_moves=True).share
    assert share == pytest.approx(1, abs=0.05)
