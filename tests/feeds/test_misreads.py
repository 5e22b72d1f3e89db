"""Files that could pass for something else: each is read right, or refused by its cause."""

import gzip
import io
import json
import pickle
import tracemalloc
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from settlewatch.errors import FeedError
from settlewatch.feeds.parsing.cells import cell_text
from settlewatch.feeds.parsing.tables import NoTable
from settlewatch.feeds.reading import FutureTradeDate, NextPage, Product
from tests.feeds.readers import listing, prices, read, refusal
from tests.feeds.test_formats import xlsx, zipped

DAY = "2024-11-18"
ICE = "TRADE DATE|HUB|PRODUCT|STRIP|CONTRACT|SETTLEMENT PRICE|PRODUCT_ID\n"
OIL = "11/18/2024|Port|Diesel Futures|Jan25|ABC|2.5|7\n"
POWER = "11/18/2024|North|Peak Futures|Feb25|ABC|95|8\n"


def test_a_reading_says_which_product_a_code_stands_for():
    oil, power = (read(ICE + row).products["ABC"] for row in (OIL, POWER))
    assert oil == Product("ABC", "7", "Diesel Futures, Port")
    assert oil.differs_from(power) and not oil.differs_from(oil._replace(name="Gasoil"))
    assert pickle.loads(pickle.dumps(read(ICE + OIL))).products == {"ABC": oil}


@pytest.mark.parametrize(
    "data", [ICE + OIL + POWER, zipped({"oil.dat": ICE + OIL, "power.dat": ICE + POWER})], ids=str
)
def test_two_products_under_one_code_need_an_alias(data):
    assert "--alias 'ABC@8=MARKET'" in refusal(data)
    found = prices(data, aliases={"ABC@8": "Power"})
    assert found == [("ABC", "2025-01", DAY, 2.5), ("Power", "2025-02", DAY, 95)]


def test_a_new_name_or_a_contracts_name_is_no_other_product():
    text = "date,symbol,product name,settle\n2024-11-15,QOF25,{},1\n2024-11-{},QOG25,{},2\n"
    assert read(text.format("Heating Oil", 18, "Diesel")).products["QO"].name == "Diesel"
    assert len(prices(text.format("Jan 25 Diesel", 15, "Feb 25 Diesel"))) == 2
    assert "is both" in refusal(text.format("Heating Oil", 15, "Power"))


@pytest.mark.parametrize(
    ("symbols", "series"),
    [
        ("XY501 XY412", [("XY", "2025-01"), ("XY", "2024-12")]),
        ("CH7 WZ4", [("C", "2027-03"), ("W", "2024-12")]),
        ("XY501.CZC SHFE.ab2502", [("XY", "2025-01"), ("ab", "2025-02")]),
        ("SP500 NK225 FT101", None),
        ("MK501 MK513", None),
        ("NG5 HG6 TU7", None),
        ("CN1 CN5", None),
        ("SF5 SH5 WN5", [("S", "2025-01"), ("S", "2025-03"), ("W", "2025-07")]),
        ("SM7", [("S", "2027-06")]),
        ("ZH5 ZM5", [("Z", "2025-03"), ("Z", "2025-06")]),
        ("SM1 SM2 SM5 WN1", None),
    ],
)
def test_short_tickers(symbols, series):
    rows = "".join(f"{DAY},{symbol},5\n" for symbol in symbols.split())
    found = [row[:2] for row in listing(read(f"date,symbol,settle\n{rows}"))]
    assert found == (series or [(symbol, None) for symbol in symbols.split()])


@pytest.mark.parametrize(
    ("heading", "cell"), [("Kürzel", "QO"), ("instr_id", "gold"), ("x", "QOF5"), ("x", "qof25")]
)
def test_a_symbol_under_an_unknown_heading_is_not_passed_over(heading, cell):
    text = f"date,{heading},currency,settle\n{DAY},{cell},USD,5\n"
    assert f"{heading!r} may name the market" in refusal(text)
    assert prices(text, columns={"market": heading})[0][0] in ("QO", "qo", "gold")
    assert prices(text, market="Oil")[0][0] == "Oil"


@pytest.mark.parametrize(
    ("headings", "options", "marks"),
    [
        ("Last,Volume", {}, [False]),
        ("Close,Adj Close", {}, [False]),
        ("Last,Settle", {}, [True]),
        ("Price,Volume", {}, [True]),
        ("Close,Volume", {"columns": {"settle": "Close"}}, [True]),
        ("QO Last,QG Settle", {"wide": True}, [False, True]),
    ],
)
def test_a_last_trade_or_close_is_marked(headings, options, marks):
    assert read(f"date,{headings}\n{DAY},5,6\n", **options).prices["is_settle"].to_list() == marks


def test_other_words_for_a_last_trade():
    for text in (f"date,type,price\n{DAY},last,5\n", f"合约,日期,收盘价\nxy2501,{DAY},5\n"):
        assert read(text).prices["is_settle"].to_list() == [False]


def test_a_short_ticker_beside_the_market_gives_the_contract():
    assert prices(f"date,market,symbol,settle\n{DAY},Sugar,XY501,5\n")[0][:2] == (
        "Sugar",
        "2025-01",
    )


def test_a_settle_outranks_a_last_trade_in_the_same_archive():
    rows = f"\nQO,{DAY},"
    files = {"a": f"market,date,last{rows}5\n", "prelim": f"market,date,settle{rows}6\n"}
    assert prices(zipped(files)) == [("QO", None, DAY, 6)]


def test_zeros_and_future_dates_can_be_told_from_other_faults():
    assert read(f"market,date,settle\nQO,{DAY},0\nQG,{DAY},5\n").zeros["market"].to_list() == ["QO"]
    with pytest.raises(FutureTradeDate, match="line 3"):
        read(f"date,settle\n{DAY},5\n2024-11-21,6\n")


@pytest.mark.parametrize("zone", ["America/New_York", "Pacific/Honolulu", "Asia/Tokyo"])
def test_a_databases_midnight_utc_keeps_its_date_in_any_zone(zone):
    assert cell_text(datetime(2024, 1, 16, tzinfo=UTC).astimezone(ZoneInfo(zone))) == "2024-01-16"


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Asia/Shanghai", "Australia/Sydney"])
def test_a_midnight_in_asia_is_not_dated_a_day_early_in_new_york(zone):
    shown = datetime(2024, 1, 16, tzinfo=ZoneInfo(zone)).astimezone(ZoneInfo("America/New_York"))
    text = f"time,settle\n{cell_text(shown)},5\n"
    assert "--evening" in refusal(text)
    assert prices(text, evening="next_day")[0][2] == "2024-01-16"


@pytest.mark.parametrize(
    "time", ["T23:00:00Z", " 18:00", " 5:00 PM", " 19:00:00-05", "T15:00:00+00:00", "T18:30:00Z"]
)
def test_an_evening_stamp_that_shows_no_pattern_is_refused(time):
    text = f"time,settle\n{DAY}{time},5\n"
    assert "--evening" in refusal(text)
    assert prices(text, evening="next_day")[0][2] == "2024-11-19"
    assert prices(text, "eod_20241118.csv")[0][2] == DAY
    assert prices(text.replace(DAY, "2024-11-15"))[0][2] == "2024-11-15"  # a Friday


@pytest.mark.parametrize("time", [" 14:30", " 16:00:00-05:00", "T21:03:27Z", " 23:59:59"])
def test_a_time_at_which_no_session_opens_keeps_its_date(time):
    assert prices(f"time,settle\n{DAY}{time},5\n")[0][2] == DAY


@pytest.mark.parametrize(
    "derived",
    [
        "CL_ret",
        "CLReturn",
        "MA20",
        "CL 50d MA",
        "CL-NG",
        "spread",
        "log_CL",
        "Total",
        "CL_change",
        "CL_lag1",
        "NG_vol20",
    ],
)
def test_a_derived_column_is_no_market(derived):
    text = f"date,CL,NG,{derived}\n{DAY},69,3,1.5\n"
    reading = read(text)
    assert reading.prices["market"].to_list() == ["CL", "NG"]
    assert derived in next(iter(reading.skipped))
    assert len(prices(text, wide=True)) == 3


def test_a_figure_derived_from_a_named_close_is_no_market():
    text = f"date,CL Close,CL_ret,NG Close,NG Close MA20\n{DAY},69,0.01,3,2.9\n"
    assert prices(text) == [("CL", None, DAY, 69), ("NG", None, DAY, 3)]


def test_markets_named_like_derived_figures_are_kept():
    assert len(prices(f"date,CL,Crack spread,BCOM Total Return,EU-OIL,MA\n{DAY},1,2,3,4,5\n")) == 5


@pytest.mark.parametrize(
    "text",
    [
        "market,settle,date\nQO,69.25,2024-10-30\nQO,69.50,2024-10-31\n",
        "market,settle,date\nQO,69.50,2024-10-31\n",
        "market,settle,date\nQO,69.25,10/30/2024\nQO,69.50,10/31/2024\n",
        "market,settle,date\nQO,69.25,20241030\nQO,69.50,20241031\n",
        "date,settle,contract\n2024-10-31,69.25,2025-01\n2024-10-31,69.50,2025-12\n",
        "date,settle,symbol\n2024-10-30,69.25,QOZ24\n2024-10-31,69.50,QOZ24\n",
        "date,settle\n2024-10-28,69.25\n2024-10-29,69.10\n2024-10-30,69.75\n2024-10-31,69.55\n",
    ],
)
def test_a_file_cut_anywhere_in_its_last_row_gives_no_wrong_price(text):
    whole = prices(text)
    assert prices(text.rstrip()) == whole
    for end in range(text.rindex("\n", 0, -1) + 1, len(text)):
        try:
            found = prices(text[:end])
        except FeedError:
            continue
        assert set(found) <= set(whole), text[:end]


def test_a_price_that_only_lacks_its_final_zero_is_not_cut():
    rows = [f"2024-10-{day},{settle}" for day, settle in enumerate((6.25, 6.35, 6.45, 6.5), 28)]
    assert prices("\n".join(["date,settle", *rows]))[-1][3] == 6.5


ROWS = [{"symbol": "QO", "date": DAY, "settle": 5}]


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ({"success": False, "data": []}, ""),
        ({"ok": False, "message": "Slow down", "data": ROWS}, "Slow down"),
        ({"status": "ERROR", "results": [], "error": "Unknown key"}, "Unknown key"),
        ({"errors": [{"detail": "Forbidden"}], "data": []}, "Forbidden"),
        ({"quandl_error": {"code": "QEPx04", "message": "No permission"}}, "No permission"),
        ({"code": 429, "msg": "Too many", "data": []}, "Too many"),
        ({"code": "401", "msg": "Who?", "data": []}, "Who"),
        ({"code": -1, "data": []}, ""),
        ({"message": "Invalid API key", "data": []}, "Invalid API key"),
        ({"result": "error", "data": []}, ""),
        ({"status": False, "data": []}, ""),
        ({"isSuccess": "False", "data": []}, ""),
        ({"meta": {"code": 403}, "data": []}, ""),
        ({"status": {"error_code": 1002, "error_message": "No key"}, "data": []}, "No key"),
        ({"retCode": 10001, "retMsg": "Bad date", "result": {"list": []}}, "Bad date"),
    ],
)
def test_a_reply_that_reports_a_failure(reply, words):
    with pytest.raises(NoTable, match=f"reports a failure.*{words}"):
        read(json.dumps(reply))


@pytest.mark.parametrize(
    ("said", "more"),
    [
        ({"success": True, "error": None, "errors": [], "next": None}, None),
        ({"warnings": [{"text": "Delayed"}], "cursor": "a", "has_more": False}, None),
        ({"next_url": "https://example.com/p?c=2"}, NextPage("https://example.com/p?c=2")),
        ({"links": {"self": "/p", "next": "/p?page=2"}}, NextPage("/p?page=2")),
        ({"links": [{"rel": "next", "href": "?page=2"}]}, NextPage("?page=2")),
        ({"meta": {"next_cursor": "a"}}, NextPage(query={"cursor": "a"})),
        ({"pagination": {"page": 1, "total_pages": 2}}, NextPage(query={"page": "2"})),
        ({"has_more": True}, NextPage()),
        ({"paging": {"next": {"after": "a"}}}, NextPage()),
        ({"continuationToken": "a"}, NextPage()),
        ({"page": 1, "per_page": 1, "total": 2}, NextPage(query={"page": "2"})),
        ({"totalCount": 2}, NextPage(if_first=True)),
        ({"code": 20000, "message": "success", "total": 1, "next_update": "18:00"}, None),
        ({"code": 404, "message": "No data for this date"}, None),
    ],
)
def test_a_reply_says_where_it_goes_on(said, more):
    reading = read(json.dumps({"data": ROWS} | said))
    assert (listing(reading), reading.next_page) == ([("QO", None, DAY, 5)], more)
    assert read(json.dumps({"data": []} | said)).prices.is_empty()


def constant_parquet():
    file = io.BytesIO()
    pl.select(date=pl.repeat(1, 6_000_000, dtype=pl.Int8), settle=pl.lit(1)).write_parquet(file)
    return file.getvalue()


BOMBS = {
    "packed blank lines": lambda: gzip.compress(b"\n" * 29_000_000),
    "packed empty records": lambda: gzip.compress(b"[" + b"{}," * 3_000_000 + b"{}]"),
    "blank lines": lambda: b"date,settle\n" + b"\n" * 3_000_000 + b"2024-11-18,5\n",
    "empty records": lambda: b"[" + b"{}," * 1_000_000 + b"{}]",
    "one wide row": lambda: b"date," * 19_000 + b"\n1" * 15_000,
    "one late wide row": lambda: b"1,2\n" * 15_000 + b"3," * 19_000,
    "a key for each record": lambda: json.dumps([{f"k{n}": 1} for n in range(15_000)]).encode(),
    "one long list": lambda: json.dumps([[1] * 15_000, *[[1]] * 15_000]).encode(),
    "constant columns": constant_parquet,
    "one long text in every cell": lambda: xlsx(Data=[["x" * 30_000] * 20] * 20),
}


@pytest.mark.parametrize("kind", BOMBS)
def test_a_small_input_that_would_fill_the_memory_is_refused_in_little(kind):
    data = BOMBS[kind]()
    tracemalloc.start()
    try:
        message = refusal(data)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert any(cause in message for cause in ("over the limit", "nearly all empty", "its size"))
    assert peak < 30_000_000


def test_a_spreadsheets_million_empty_rows_are_no_fault():
    assert len(prices(f"date,settle\n{DAY},5\n" + ",\n" * 1_048_574 * 2)) == 1


@pytest.mark.parametrize(
    "headings",
    ["CL Date,CL Settle,NG Date,NG Settle", "date_CL,CL,date_NG,NG", "Date A,CL,Date B,NG"],
)
def test_a_heading_of_dates_names_no_series_beside_it(headings):
    found = prices(f"{headings}\n{DAY},69,2024-11-15,3\n")
    assert found == [("CL", None, DAY, 69), ("NG", None, "2024-11-15", 3)]


@pytest.mark.parametrize(
    ("headings", "cells"),
    [("日期,代码", "ab2501"), ("日期,品种,合约", "ab,2501"), ("date,symbol", "ab2501")],
)
def test_a_chinese_table_keeps_its_product(headings, cells):
    assert prices(f"{headings},结算价\n{DAY},{cells},5\n") == [("ab", "2025-01", DAY, 5)]
