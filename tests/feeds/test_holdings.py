import os

import pytest

from settlewatch.errors import FeedError
from settlewatch.feeds.holdings import Holding, read_holdings


@pytest.fixture
def holdings(tmp_path):
    def read(text):
        (tmp_path / "positions.csv").write_text(text)
        return read_holdings(tmp_path / "positions.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "market,contract,position\nCL,2027-03,10\ncl,MAR 27,-1510.0\n",
        "Book of 2027-01-02\n\nSymbol;Qty\n;lots\nCLH27;-1 500\n\nTotal;-1500\nEnd of report\n",
        "Product,Month,Year,Side,Lots\nCL,3,2027,Short,1500\n",
        'Market,Month,Qty\nCL,Mar-27,"(1,500)"\nCL,Total,-1500\nCL Total,,-1500\n',
        "Symbol,Expiry,Long Lots,Short Lots\nCL,20270319,500,2000\n",
        "Symbol,Prompt,Type,Lots\nCL,Mar27,Sold,1500\n",
        "Symbol,Month,Strike,Put/Call,Qty\nCL,202703,,,-1500\nCL,202703,70,C,20\n",
        "Symbol,Expiry,Qty\nCLH27,2027-02-19,-1500\n",
        "Contract,Long,Short\nCLH2027,500,2000\n",
        '[{"market": "CL", "contract": "2027-03", "position": -1500}]',
    ],
)
def test_positions(holdings, text):
    assert holdings(text) == [Holding("CL", 20270300, -1500, None, None)]


def test_point_values(holdings):
    assert holdings("Market;Point value;CCY;Expiry\nNO;12,5;EUR;3rd Friday\n26;;USD;\n") == [
        Holding("NO", 0, None, 12.5, "EUR"),
        Holding("26", 0, None, None, "USD"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,colour\nCL,red\n", "The columns are 'name', 'colour'"),
        ("contract,position\n2027-03,1\n", "needs a column headed market"),
        ("market,position\nCL,1\nNG,ten\n", "line 3: position 'ten' is not a number"),
        ("market,position\nCL,1,500\n", "line 2: has more cells"),
        ("market;position\nCL;1,500\n", "line 2: position '1,500' is an ambiguous number"),
        ("date,market,position\n2027-01-04,CL,1\n2027-01-05,CL,2\n", "line 3: CL has rows"),
        ("market,position\n,5\n", "line 2: has no market"),
        ("market,point_value\nCL,0\n", "line 2: '0' is not a point value above zero"),
        ("market,point_value\nCL,10\nCL,20\n", "line 3: '20.0' is not the point_value '10.0'"),
    ],
)
def test_faults_are_named(holdings, text, message):
    with pytest.raises(FeedError) as raised:
        holdings(text)
    assert message in str(raised.value)


def test_the_real_point_values(shared):
    found = read_holdings(shared / "data/futures/markets.csv")
    assert len(found) == 99
    assert Holding("AUD", 0, None, 100_000, "USD") in found


def test_short_tickers_name_their_contracts(tmp_path):
    path = tmp_path / "positions.csv"
    path.write_text("symbol,lots\nCH7,1\nXY701,2\nNG1,3\n")
    os.utime(path, (1_790_000_000, 1_790_000_000))  # September 2026
    found = [(each.market, each.contract) for each in read_holdings(path)]
    assert found == [("C", 20270300), ("XY", 20270100), ("NG1", 0)]


def test_a_file_cut_anywhere_shows_against_its_last_good_reading(tmp_path):
    text, path = "market,point_value,position\nOIL,1000,-25\nGOLD,100,400", tmp_path / "p.csv"
    path.write_text(text)
    before = read_holdings(path)
    for end in range(len(text)):
        if not text[:end].endswith("\n"):
            path.write_text(text[:end])
            with pytest.raises(FeedError):
                read_holdings(path, before)
    for edited, position in ((text.replace("400", "350"), 350), (text[:-2] + "\n", 4)):
        path.write_text(edited)
        assert read_holdings(path, before)[-1].position == position
