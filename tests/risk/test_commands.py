"""`explain`, `attack` and `paper`, as a user runs them."""

import csv
import json
from datetime import timedelta
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2

from settlewatch.analysis import paper
from settlewatch.cli.main import main
from settlewatch.errors import SettingsError
from settlewatch.risk import forecast
from settlewatch.settings.load import load_settings
from tests.desks import LAST_DATE, Office, simulated
from tests.risk import plain

SETTINGS = [
    "attack: {evidence: false}",
    "model: {basis: changes, estimator: robust, window: 30}\n"
    "attack: {correlation: 0.4, evidence: false}",
    "model: {estimator: fixed, coefficients: [0.8, 0.1]}\n"
    "attack: {norm: linf, loss_norm: l1, evidence: false}",
]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert stopped.value.code == status, err
        return err if status else json.loads(out) if "json" in arguments else out

    return run


@pytest.fixture
def context(tmp_path):
    opened = Office(tmp_path, str(tmp_path / "settlewatch.db"))
    yield opened
    opened.context.store.close()


def lines(market, settles, contract="", last=LAST_DATE):
    dates = np.busday_offset(last, np.arange(1 - len(settles), 1))
    return "".join(f"{market},{contract},{d},{s}\n" for d, s in zip(dates, settles, strict=True))


def load_a_roll(context):
    """The new contract has only the last ten dates, so the window is spliced."""
    old, new = plain.walks(1, 2, 40).round(2)
    context.assess(
        lines("OIL", old, "2024-06", LAST_DATE - timedelta(7)) + lines("OIL", new[-10:], "2024-09")
    )


@pytest.mark.parametrize("settings", SETTINGS)
def test_explain_agrees_with_exposure_and_foretells_a_check(context, run, settings):
    context.configure(settings)
    load_a_roll(context)
    (before,) = run("explain", "oil", "--format", "json")
    run("verify", "OIL", before["best_date"], "--contract", before["best_contract"])
    (after,), (stored,) = (run(name, "OIL", "--format", "json") for name in ("explain", "exposure"))
    assert after["residual_loss"] == pytest.approx(before["loss_after_best"])
    assert len(after["prices"]) == len(after["window"]) + 1
    assert {"loss", "residual_exposure", "best_date", "fixed_loss"} <= after.keys() & stored.keys()
    for key in after.keys() & stored.keys():
        assert after[key] == pytest.approx(stored[key]), key
    (checked,) = [price for price in after["prices"] if price["verified"]]
    assert (checked["attack"], checked["loss_after"]) == (0, None)


def test_explain_counts_the_evidence_and_names_a_doubtful_price_first(context, run):
    rng = np.random.default_rng(11)
    settles = plain.walks(11, 1, 300) + 0.05 * rng.normal(size=(4, 300)).cumsum(axis=1)
    settles[0, -4] += 3
    context.assess("".join(lines(name, each) for name, each in zip("ABCD", settles, strict=True)))
    for market in "ACDB":
        (row,), stored = run("explain", market, "--format", "json"), context.exposure(market)
        assert row["residual_exposure"] == pytest.approx(stored["residual_exposure"])
        assert row["residual_loss"] < row["loss"]
        assert row["next_check_date"] == str(stored["next_check_date"])
        (following,) = (price for price in row["prices"] if price["next"])
        least = min(price["loss_after"] for price in row["prices"])
        assert following["doubtful"] or following["loss_after"] == pytest.approx(least)
        moved = np.subtract(row["attacked_forecast"], row["forecast"])
        assert moved @ moved == pytest.approx(row["residual_loss"])
        (attack,) = run("attack", market, "--format", "json")
        assert attack["loss"] == pytest.approx(row["residual_loss"])
        assert all(abs(p["attack"]) <= p["room"] * (1 + 1e-9) for p in attack["prices"])
    assert f"Check next: {np.busday_offset(LAST_DATE, -3)}, which may be" in run("explain", "A")
    best = next(price for price in row["prices"] if price["best"])
    assert best["exposure_cut"] == pytest.approx(
        1 - best["exposure_after"] / row["residual_exposure"]
    )


def test_the_diagnostic_is_ljung_box_on_the_one_step_errors(context, run):
    window = plain.walks(2, 1)[0]
    context.assess(lines("A", window))
    y, theta = window - window.mean(), plain.coefficients(window, 5)
    errors = np.array([y[t] - theta @ y[t - 5 : t][::-1] for t in range(5, 21)])
    errors -= errors.mean()
    terms = [(errors[k:] @ errors[:-k] / (errors @ errors)) ** 2 / (16 - k) for k in range(1, 11)]
    (row,) = run("explain", "A", "--format", "json")
    assert row["ljung_box_p_value"] == pytest.approx(chi2.sf(16 * 18 * sum(terms), 5))
    context.configure("model: {order: 10}")
    assert "too few" in run("explain", "A")


def test_the_attacked_settles_give_the_replayed_forecast_and_none_is_stored(context, run):
    load_a_roll(context)
    context.verify("OIL", LAST_DATE)
    prices = context.prices()
    (row,) = run("attack", "OIL", "--format", "json")
    assert context.prices() == prices
    assert row["loss"] == pytest.approx(context.exposure("OIL")["residual_loss"])
    assert row["prices"][-1]["attack"] == 0

    context.assess(
        "".join(f"OIL,{p['contract']},{p['date']},{p['attacked_settle']}\n" for p in row["prices"])
    )
    (revised,) = run("explain", "OIL", "--format", "json")
    moved = np.subtract(revised["forecast"], row["forecast"])
    assert row["replayed_loss"] == pytest.approx(moved @ moved)


def test_attack_takes_a_size_a_target_and_a_date(context, run):
    settles = plain.walks(3, 1, 22)[0]
    context.assess(lines("A", settles))
    (usual,), (small,) = (run("attack", "A", "--size", s, "--format", "json") for s in (1, 0.001))
    assert small["loss"] == pytest.approx(usual["loss"] / 1e6)
    assert small["replayed_loss"] == pytest.approx(small["loss"], rel=0.01)
    for target, sign in ((0, -1), (1e6, 1)):
        (row,) = run("attack", "A", "--target", target, "--format", "json")
        assert sign * (sum(row["attacked_forecast"]) - sum(row["forecast"])) > 0
        assert row["first_order_loss"] <= row["loss"]
    (earlier,) = run("attack", "A", "--date", LAST_DATE - timedelta(1), "--format", "json")
    assert earlier["forecast"] == pytest.approx(forecast([settles[:21]])[0])


@pytest.mark.parametrize("command", ["explain", "attack"])
@pytest.mark.parametrize("scale", [1e-8, -1, 1e7])
def test_tables_fit_the_terminal_and_csv_has_a_line_a_price(context, run, command, scale):
    old, new = plain.walks(4, 2, 21).round(2) * scale
    context.assess(
        lines("A", old, "2024-06", LAST_DATE - timedelta(7)) + lines("A", new[-9:], "2024-09")
    )
    context.verify("A", LAST_DATE)
    assert max(map(len, run(command, "A").splitlines())) <= 80
    rows = list(csv.DictReader(run(command, "A", "--format", "csv").splitlines()))
    assert len(rows) == 22
    assert float(rows[0]["loss"]) > 0
    assert not any(cell.startswith(("{", "[")) for cell in rows[0].values())


def test_explain_names_the_price_that_the_robust_filter_replaced(context, run):
    settles = plain.walks(7, 1)[0].round(2)
    settles[-1] *= 10
    context.configure("model: {estimator: robust}")
    context.assess(lines("A", settles))
    (row,) = run("explain", "A", "--plot", "a.png", "--format", "json")
    taken = max(settles[-3:-1])
    assert [p["filtered_value"] for p in row["prices"]] == [None] * 20 + [pytest.approx(taken)]
    assert row["forecast"] == pytest.approx(forecast([[*settles[:-1], taken]])[0])
    assert f"gave the model {taken:.0f} for {LAST_DATE}" in run("explain", "A")


@pytest.mark.parametrize("command", ["explain", "attack"])
def test_unknown_money_is_called_unknown(context, run, command):
    context.configure("positions: {A: 3}")
    context.assess(lines("A", plain.walks(8, 1)[0]))
    assert "in USD is unknown" in " ".join(run(command, "A").split())
    assert run(command, "A", "--format", "json")[0]["exposure"] is None


@pytest.mark.parametrize("command", ["explain", "attack"])
def test_a_market_without_figures_says_why(context, run, command):
    context.assess(lines("FLAT", [5] * 21) + lines("SHORT", [1, 2]))
    assert "is flat" in run(command, "FLAT", status=1)
    assert "needs 21" in run(command, "SHORT", status=1)
    assert "no market" in run(command, "GONE", status=1)


def test_with_every_price_verified_nothing_is_left(context, run, tmp_path):
    context.configure("model: {order: 1, window: 4}")
    context.assess(lines("$x^$", [1, 3, 2, 5]))
    for price in context.prices():
        context.verify("$x^$", price["date"])
    (row,) = run("explain", "$x^$", "--plot", "a.svg", "--format", "json")
    assert (row["residual_loss"], row["best_date"]) == (0, None)
    assert run("attack", "$x^$", "--format", "json")[0]["replayed_loss"] == 0
    assert ElementTree.parse(tmp_path / "a.svg").getroot().tag.endswith("svg")
    assert "must end in" in run("explain", "$x^$", "--plot", "a.txt", status=1)


def test_paper_reproduces_the_published_shares_and_draws_both_figures(run, tmp_path):
    simulated(markets=2).write_csv(tmp_path / "prices.csv")
    rows = run("paper", "prices.csv", "--out", "out", "--format", "json")
    assert [row["ours"] for row in rows[:2]] == pytest.approx([3.8125, 3.25])
    # The paper's shares are rounded, and theirs and ours each have a standard error of 0.005.
    assert [row["ours"] for row in rows[2:7]] == pytest.approx(
        [0.55, 0.49, 0.24, 0.29, 0.31], abs=0.02
    )
    for name in ("figure1.png", "figure2.png"):
        assert (tmp_path / "out" / name).read_bytes().startswith(b"\x89PNG")
    assert "no market 'X'" in run("paper", "prices.csv", "--market", "X", status=1)
    assert "no window" in run("paper", "prices.csv", "--date", "1990-01-01", status=1)


def test_stationarity_matches_the_roots():
    models = np.random.default_rng(5).normal(size=(500, 5)) / 2
    expected = [np.abs(np.roots([1, *-theta])).max() < 1 for theta in models]
    assert paper.is_stationary(models).tolist() == expected


def test_the_two_day_map_matches_its_closed_form():
    axis = np.linspace(-2.9, 2.9, 40)
    first, second = np.meshgrid(axis, axis)
    wednesday, thursday = second**2 * (1 + first**2), first**2 + (first**2 + second) ** 2
    assert (paper.last_day_map(2, axis) == (thursday >= wednesday)).all()


def test_figure_one_is_the_spectral_norm_of_the_fixed_model():
    window = plain.walks(6, 1)[0]
    prices = pl.DataFrame({"market": "A", "day": range(21), "contract": 0, "settle": window})
    companion = np.vstack([np.eye(5)[1:], plain.coefficients(window, 5)[::-1]])
    matrix = np.array([np.linalg.matrix_power(companion, step)[-1] for step in range(1, 8)])
    after = [np.linalg.norm(np.delete(matrix, day, axis=1), 2) ** 2 for day in range(5)]
    (found,) = paper.market_losses(prices)
    expected = np.linalg.norm(matrix, 2) ** 2, np.mean(after), min(after)
    assert (found.no_action, found.random_action, found.optimal) == pytest.approx(expected)


OWN = """
import numpy as np

def drift(prices, horizon):
    print("noise")
    if prices[-1] < 0:
        raise ValueError("a negative price")
    return prices[-1] + np.arange(1, horizon + 1) * np.diff(prices).mean()

def last(prices, horizon):
    return [prices[-1]] * horizon
"""


def test_a_function_is_explained_and_attacked_and_its_failure_spares_other_markets(
    context, run, tmp_path
):
    (tmp_path / "own.py").write_text(OWN)
    context.configure("model: {python: 'own.py:drift'}\nmarkets: {C: {model: {order: 2}}}")
    settles = plain.walks(9, 1)[0]
    context.assess(lines("A", settles) + lines("B", -settles) + lines("C", settles))
    assert context.statuses() == {"A": "ok", "B": "failed", "C": "ok"}
    (row,), stored = (
        run("explain", "A", "--plot", "a.png", "--format", "json"),
        context.exposure("A"),
    )
    slopes = np.arange(1, 8) / 20
    expected = (np.linalg.norm([1 + slopes, -slopes], 2) * row["attack_size"]) ** 2
    assert row["loss"] == stored["loss"] == pytest.approx(expected)
    assert {row["coefficients"], row["fixed_loss"], stored["fixed_loss"]} == {None}
    assert "own.py:drift on the prices of 21 dates" in run("explain", "A")
    assert len(run("explain", "C", "--format", "json")[0]["coefficients"]) == 2
    (attack,) = run("attack", "A", "--format", "json")
    assert attack["replayed_loss"] == pytest.approx(attack["loss"])
    for command in ("explain", "attack"):
        assert "ValueError: a negative price (line 7)" in run(command, "B", status=1)


def test_a_functions_file_is_found_from_the_settings_file(tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    path = tmp_path / "settlewatch.yaml"
    for reference in ("own.py:last", "own:last"):
        path.write_text(f"markets: {{A: {{model: {{python: '{reference}'}}}}}}")
        model = load_settings(path).method("A").model
        assert forecast([np.arange(21.0)], model).tolist() == [[20] * 7]
    for reference, fault in (("gone.py:f", "no file"), ("gone:f", "no module"), ("own.py", "FILE")):
        path.write_text(f"model: {{python: '{reference}'}}")
        with pytest.raises(SettingsError, match=f":1: model.python: .*{fault}"):
            load_settings(path)


def test_advice_scores_each_function_beside_no_change(context, run, tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    context.configure(
        "model: {python: 'own.py:drift'}\nmarkets: {C: {model: {python: 'own.py:last'}}}\n"
        "positions: {A: 1, B: 1, C: 1}\npoint_values: {A: 1, B: 1, C: 1}"
    )
    settles = plain.walks(10, 3, 100)
    context.load("".join(lines(name, each) for name, each in zip("ABC", settles, strict=True)))
    today, *rivals, other = run("advise", "model", "--format", "json")
    spans = np.lib.stride_tricks.sliding_window_view(settles[:2], 70, axis=1).reshape(-1, 70)
    followed = spans[:, 63:] - spans[:, 62:63]
    drift = (spans[:, 62:63] - spans[:, 42:43]) / 20 * np.arange(1, 8)
    expected = [np.sqrt(((followed - each) ** 2).mean(axis=1)).mean() for each in (drift, 0)]
    assert [today["forecast_error"], today["no_change_error"]] == pytest.approx(expected)
    assert (today["python"], other["python"]) == ("own.py:drift", "own.py:last")
    assert other["forecast_error"] == other["no_change_error"] != today["no_change_error"]
    assert any((row["order"], row["window"]) == (5, 21) for row in rivals)
    assert run("advise", "model").count("no change") >= 2
    assert run("backtest", "--from", LAST_DATE - timedelta(2), "--format", "json")
