"""Short ways to read a file in a test."""

from datetime import date

import pytest

from settlewatch.contracts import contract_label
from settlewatch.days import to_date
from settlewatch.errors import FeedError
from settlewatch.feeds.files import read_bytes
from settlewatch.settings.feeds import ReadOptions

TODAY = date(2024, 11, 20)


def read(data, name="prices.csv", quoting=None, today=TODAY, **options):
    data = data.encode() if isinstance(data, str) else data
    return read_bytes(data, name, ReadOptions(**options), today=today, quoting=quoting or {})


def listing(reading):
    """Each price as (market, contract, date, settle), in the file's order."""
    rows = reading.prices.select("market", "contract", "day", "settle").rows()
    return [(m, contract_label(c), str(to_date(d)), s) for m, c, d, s in rows]


def prices(data, name="prices.csv", **options):
    return sorted(listing(read(data, name, **options)), key=lambda row: tuple(map(str, row)))


def refusal(data, name="prices.csv", **options):
    with pytest.raises(FeedError) as raised:
        read(data, name, **options)
    return str(raised.value)
