"""What is held is what is watched, and every lot is counted once."""

import polars as pl
import pytest

from tests.desks import LAST_DATE, simulated


def values(office):
    return {row["series"]: row["value_per_point"] for row in office.exposures()}


def hold(office, positions, follow="held"):
    office.configure(
        f"markets: {{X: {{follow: {follow}, point_value: 10}}}}\npositions: {{X: {positions}}}"
    )


@pytest.mark.parametrize(
    ("positions", "expected"),
    [
        ("7", {"X": 70}),
        ("{2024-12: -3}", {"X 2024-12": 30}),
        ("{2024-09: 2, 2024-12: -3, 2024-06: 0}", {"X 2024-09": 20, "X 2024-12": 30}),
        ("{2024-09: 0}", {"X": 0}),
        ("{2024-09: 2, 2031-03: 5}", {"X 2024-09": 20, "X": 50}),
    ],
)
def test_a_held_contract_has_its_own_series_and_other_lots_go_to_the_front(
    second_office, positions, expected
):
    hold(second_office, positions)
    second_office.cycle(simulated(["X"], 60, contracts=3))
    assert values(second_office) == expected


def test_a_position_with_no_contract_is_counted_once_whatever_is_followed(second_office):
    second_office.load(simulated(["X"], 60, contracts=3))
    totals = []
    for follow in ("front", "all", "held"):
        hold(second_office, 10, follow)
        second_office.assess()
        assert sum(values(second_office).values()) == 100
        totals.append(sum(row["exposure"] for row in second_office.exposures()))
    assert totals == pytest.approx([totals[0]] * 3)


def test_new_positions_change_what_is_watched(office):
    office.configure("positions: held.csv\npoint_values: {X: 10}")
    office.load(simulated(["X"], 60, contracts=3))
    for contract, name in (("2024-09", "X 2024-09"), ("", "X"), ("2024-12", "X 2024-12")):
        (office.folder / "held.csv").write_text(f"market,contract,position\nX,{contract},4\n")
        office.cycle()
        assert values(office) == {name: 40}


def test_a_held_contracts_first_price_takes_its_lots_from_the_front(office):
    prices = simulated(["X"], 60, contracts=3)
    hold(office, "{2024-12: 4}")
    office.cycle(prices.filter(pl.col("contract") != "2024-12"))
    assert values(office) == {"X": 40}
    office.cycle(prices.filter(contract="2024-12", date=LAST_DATE))
    assert values(office) == {"X 2024-12": 40}


def test_a_position_in_an_expired_contract_is_left_out_by_name(second_office):
    from settlewatch.portfolio.reading import current_watchlist

    hold(second_office, "{2024-03: 1, 2024-09: 2}")
    second_office.cycle(simulated(["X"], 200))
    watchlist = current_watchlist(second_office.context)
    assert watchlist.expired_positions == ["X 2024-03"]
    assert (watchlist.totals.counted, watchlist.totals.left_out) == (1, 1)
