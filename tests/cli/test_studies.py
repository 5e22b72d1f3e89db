"""`backtest` and `advise` as a user types them."""

from pathlib import Path

import pytest

from tests.cli.test_commands import run  # noqa: F401
from tests.desks import simulated

RECENT = "--from", "2024-05-15"
POLICIES = [
    "settlewatch", "none", "rotation", "biggest-move", "biggest-move-times-position",
    "largest-position", "largest-exposure",
]  # fmt: skip


@pytest.fixture
def ask(run):  # noqa: F811
    simulated(6, 110).write_csv("prices.csv")
    run("ingest", "prices.csv")
    return run


def test_the_backtest_is_repeatable_draws_a_chart_and_writes_nothing(ask):
    before = Path("settlewatch.db").read_bytes()
    command = "backtest", *RECENT, "--to", "2024-06-07", "--budget", 3, "--format", "json"
    rows = ask(*command, "--plot", "cuts.png")
    assert [row["policy"] for row in rows] == POLICIES
    assert {(row["from"], row["to"], row["days"]) for row in rows} == {
        ("2024-05-15", "2024-06-07", 18)
    }
    assert rows[1]["exposure_cut"] == 0 < rows[0]["exposure_cut"] < 1
    assert rows[1]["money_left"] == 1 > rows[0]["money_left"]
    assert rows[1]["largest_unlisted"] == pytest.approx(16) and rows[0]["largest_unlisted"] < 8
    assert rows == ask(*command)
    assert ask(*command, "--exposure-only")[0]["exposure_cut"] > rows[0]["exposure_cut"]
    assert Path("cuts.png").read_bytes().startswith(b"\x89PNG")
    assert Path("settlewatch.db").read_bytes() == before


def test_injected_errors_are_counted_beside_a_threshold_on_the_move(ask):
    rows = ask("backtest", *RECENT, "--inject", "--flag-rate", 0.01, "--format", "json")
    found = {(row["place"], row["error"]): row for row in rows}
    assert found["neighbour", "factor 10"]["caught"] == 1
    assert found["other-leg", "4 moves"]["caught"] > found["other-leg", "4 moves"]["move_caught"]


def test_the_budget_that_meets_a_limit_is_named_and_charted(ask):
    Path("settlewatch.yaml").write_text("plan: {budget: 1}")
    rows = ask("advise", "budget", *RECENT, "--limit", 2, "--plot", "b.svg", "--format", "json")
    first = next(at for at, row in enumerate(rows) if row["meets_limit"])
    assert rows[first]["residual_exposure"] <= 2 < rows[first - 1]["residual_exposure"]
    assert rows[first]["budget"] == rows[first - 1]["budget"] + 1
    assert rows[0]["money_left"] == 1 and rows[0]["next_check_removes_wrong_money"] > 0
    assert "Limit: 2.00" in Path("b.svg").read_text()


@pytest.mark.parametrize(
    "command, phrase",
    [
        (("backtest", *RECENT), "Daily means in daily moves"),
        (("backtest", *RECENT, "--inject"), "untouched prices"),
        (("advise", "budget", "--from", "2024-06-07"), "one more check removes"),
        (("advise", "model"), "advised"),
        (("advise", "sources"), "it takes a second source"),
    ],
)
def test_tables_fit_a_terminal(ask, command, phrase):
    text = ask(*command)
    assert max(map(len, text.splitlines())) <= 80
    assert phrase in " ".join(text.split())


def test_one_unchecked_source_gets_no_rate_and_no_payoff(ask):
    (row,) = ask("advise", "sources", "--format", "json")
    assert {row[key] for key in ("error_rate", "payoff_one_feed", "worth")} == {None}


@pytest.mark.parametrize(
    "command, status, phrase",
    [
        (("backtest", "--from", "2024-06-01", "--to", "2024-01-01"), 1, "is after --to"),
        (("backtest", "--from", "2030-01-01"), 1, "prices end on 2024-06-12"),
        (("backtest", "--to", "0001-01-01"), 1, "There are no prices"),
        (("backtest", "--to", "2024-01-20"), 1, "No market has an exposure"),
        (("backtest", "--budget", "-1"), 2, "--budget"),
        (("backtest", "--inject", "--flag-rate", "nan"), 2, "above 0"),
        (("backtest", "--flag-rate", "0.01"), 2, "needs --inject"),
        (("advise", "budget", "--limit", "0"), 2, "above 0"),
        (("advise", "model", "--to", "2024-03-01"), 1, "50 past forecasts"),
    ],
)
def test_what_cannot_be_answered_is_explained(ask, command, status, phrase):
    assert phrase in ask(*command, status=status)
