"""Every series' forecast and band, against statsmodels and against `explain`."""

from datetime import date
from itertools import groupby
from operator import itemgetter

import numpy as np
import polars as pl
import pytest

from settlewatch.analysis.explain import explain
from settlewatch.analysis.history import series_window
from settlewatch.errors import NotFound
from settlewatch.reports.forecasts import forecast_rows
from tests.desks import LAST_DATE, changed, simulated


def by_series(office, *arguments):
    rows = forecast_rows(office.context, *arguments)
    return {name: list(own) for name, own in groupby(rows, itemgetter("series"))}


def yule_walker_forecast(prices):
    from statsmodels.regression.linear_model import yule_walker

    theta = yule_walker(prices, 5, method="mle", result_object=False)[0]
    path = list(prices - prices.mean())
    for _ in range(7):
        path.append(theta @ path[:-6:-1])
    return np.array(path[-7:]) + prices.mean()


def test_the_band_is_what_the_worst_attack_on_each_step_does_to_statsmodels_forecast(office):
    prices = simulated(["GOLD"], 30, contracts=1).drop("contract")
    office.load(prices)
    rows, window = by_series(office)["GOLD"], prices["settle"].to_numpy()[-21:]
    size = np.sqrt(np.mean(np.diff(window) ** 2))
    steps = 1e-4 * size * np.eye(21)
    moves = [yule_walker_forecast(window + s) - yule_walker_forecast(window - s) for s in steps]
    half_width = np.linalg.norm(moves, axis=0) / 2e-4
    forecast = yule_walker_forecast(window)
    assert [(row["date"], row["step"]) for row in rows] == [(LAST_DATE, n) for n in range(1, 8)]
    np.testing.assert_allclose([row["forecast"] for row in rows], forecast, rtol=1e-10)
    for key, sign in (("worst_low", -1), ("worst_high", 1)):
        np.testing.assert_allclose([row[key] for row in rows] - forecast, sign * half_width, 1e-5)


@pytest.mark.parametrize("is_assessed", [False, True])
def test_a_few_dates_give_what_the_whole_history_gives(second_office, is_assessed):
    office, prices = second_office, simulated(["ALL", "GAPS", "OWN", "STOPPED", "WEEKLY"], 300)
    office.configure("markets: {ALL: {follow: all}, OWN: {roll_days: 9, model: {window: 60}}}")
    day, market = pl.col("date"), pl.col("market")
    office.load(
        prices.remove(
            ((market == "GAPS") & day.is_between(date(2024, 1, 5), date(2024, 6, 3)))
            | ((market == "STOPPED") & (day > date(2023, 12, 1)))
            | ((market == "WEEKLY") & (day.dt.weekday() != 3))
        )
    )
    if is_assessed:
        office.assess()
    for on in (None, date(2024, 3, 24), date(2024, 2, 20)):
        found = by_series(office, None, on)
        assert len(found) == 6
        for name, rows in found.items():
            if rows[0]["status"] == "short":
                assert (name, on) == ("ALL 2024-09", date(2024, 3, 24))
                continue
            window = series_window(office.context, name, on)
            assert [row["forecast"] for row in rows] == explain(window).forecast.tolist(), name
            assert rows[0]["date"] == np.datetime64(int(window.days[-1]), "D")
            assert by_series(office, name, on) == {name: rows}


def test_a_series_with_no_sound_forecast_says_why(second_office):
    office, prices = second_office, simulated(["FLAT", "GOOD", "NEW", "RETIRED", "WRONG"], 40)
    office.configure("markets: {RETIRED: {retired: true}}")
    prices = changed(prices, 5.0, market="FLAT")
    prices = changed(prices, pl.col("settle") * 100, market="WRONG", date=date(2024, 6, 5))
    office.load(prices.remove((pl.col("market") == "NEW") & (pl.col("date") < date(2024, 6, 1))))
    first = {name: rows[0] for name, rows in by_series(office).items()}
    assert {name: row["status"] for name, row in first.items()} == {
        "FLAT": "flat", "GOOD": "ok", "NEW": "short", "WRONG": "suspect",
    }  # fmt: skip
    assert (first["FLAT"]["forecast"], first["FLAT"]["worst_low"]) == (5, None)
    assert first["NEW"]["forecast"] is None
    with pytest.raises(NotFound, match="has prices on 2020-01-01"):
        by_series(office, "GOOD", date(2020, 1, 1))
    assert not list(forecast_rows(office.context, None, date.min))


def test_the_command_gives_a_row_for_each_series_and_step(run):
    simulated(["CORN", "GOLD"], 30).write_csv("prices.csv")
    run("ingest", "prices.csv")
    rows = run("forecast", "--date", "2024-06-09", "--format", "json")
    assert [(row["market"], row["date"]) for row in rows[::7]] == [
        ("CORN", "2024-06-07"), ("GOLD", "2024-06-07"),
    ]  # fmt: skip
    assert pl.read_parquet(run("forecast", "gold", "--format", "parquet"))["step"].max() == 7
    assert len(run("forecast", "GOLD").splitlines()) == 8
