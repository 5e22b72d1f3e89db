import io

import numpy as np
import polars as pl
import pytest

from tests.desks import LAST_DATE
from tests.evidence.markets import curve


def table_of(prices):
    dates = np.busday_offset(LAST_DATE, np.arange(1 - len(prices), 1))
    lines = (
        f"OIL,2030-{leg + 1:02},{dates[date]},{settle:.3f}\n"
        for (date, leg), settle in np.ndenumerate(prices)
    )
    return pl.read_csv(io.StringIO("market,contract,date,settle\n" + "".join(lines)))


@pytest.mark.parametrize(("legs", "first"), [(3, 0), (12, 0), (12, 5)])
def test_a_confirmed_move_of_three_contracts_gives_no_second_item(office, legs, first):
    prices = curve(legs=legs)
    prices[-1, first : first + 3] *= 1.25
    office.configure("market_defaults: {follow: all}")
    office.cycle(table_of(prices))
    [item] = [item for item in office.items() if item["reason"] == "suspect"]
    assert item["contract"] in [f"2030-{first + leg:02}" for leg in (1, 2, 3)]
    office.check(item)
    office.cycle()
    doubted = [item for item in office.items() if item["reason"] in ("suspect", "unusual")]
    assert [other["rank"] for other in doubted if other["date"] == item["date"]] == [item["rank"]]
