"""The routes for prices and forecasts, on a real server."""

import polars as pl
import pytest

from tests.desks import LAST_DATE
from tests.web.conftest import empty_site, prepared, server, site, store_address  # noqa: F401
from tests.web.sites import MARKETS


@pytest.fixture
def get(site):  # noqa: F811
    client = site.script("reader")
    return lambda path, **query: client.get(f"/api/v1/{path}", params=query)


def test_one_call_gives_every_market_for_a_date_now_or_earlier(get, site):  # noqa: F811
    before, rows = site.office.now.isoformat(), get("prices", date=LAST_DATE).json()
    assert {row["market"] for row in rows} == set(MARKETS)
    assert get("prices").json() == rows
    (wrong,) = (row for row in rows if row["state"] == "suspect")
    site.office.wait(hours=1)
    site.office.verify("COCOA", LAST_DATE, wrong["contract"], wrong["settle"] / 10, insists=True)
    table = pl.read_parquet(get("prices", date=LAST_DATE, format="parquet").content)
    assert table.filter(state="verified")["settle"].to_list() == [wrong["settle"] / 10]
    assert get("prices", date=LAST_DATE, as_of=before).json() == rows
    assert len(get("prices", market="GOLD").json()) == 240


def test_one_call_gives_every_forecast(get):
    table = pl.read_csv(get("forecast", format="csv").content)
    assert len(table) == 7 * len(MARKETS)
    assert table.filter(status="suspect")["market"].unique().to_list() == ["COCOA"]
    assert get("forecast", market="GOLD", date="2024-06-09").json()[0]["date"] == "2024-06-07"


def test_bad_requests_are_refused(get):
    for query in ({"as_of": "noon"}, {"to": LAST_DATE}, {"from": "2024-01-01"}, {"format": "pdf"}):
        assert get("prices", **query).json()["code"] == "invalid"
    assert get("forecast", market="GOLT").json()["code"] == "not_found"
