"""The exchanges' and vendors' own layouts, each read with no options."""

import json
import re
from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from settlewatch.days import to_day
from settlewatch.errors import FeedError
from settlewatch.feeds.reading import NextPage
from tests.feeds.readers import listing, prices, read, refusal

DAY = "2024-11-18"
REPORT = """\
        FINAL POST-CLEARING PRICES AS OF 11/18/24 10:33 PM (CST)
MTH/       --- DAILY ---                  PT    - PRIOR -
STRIKE     OPEN      LAST      SETT    CHGE      SETT
QC Example Grain Futures
DEC24     426'0     429'0A    429'2    +5'2     424'0
JLY25      ----      ----       -'6    UNCH       -'6
TOTAL                                           VOLUME
TOTAL                                              120
3QN 3 Year Example Note Futures
MAR25   106'060   106'070B  106'067   +'007   106'060
JUN25      ----      ----    102'23   -2'04    104'27
SEP25      ----      ----      ----
QO Example Oil Futures
JAN25                         -.150   +.010     -.160
QP DEC24 Example Grain Option CALL
4300       ----      ----       5'1    +1'0       4'1
-50        ----      ----       CAB    UNCH       CAB
*** END OF REPORT ***
"""


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_cme_report(end):
    reading = read(REPORT.replace("\n", end), "stlags")
    assert listing(reading) == [
        ("QC", "2024-12", DAY, 429.25),
        ("QC", "2025-07", DAY, -0.75),
        ("3QN", "2025-03", DAY, 106 + 6.75 / 32),
        ("3QN", "2025-06", DAY, 102 + 23 / 32),
        ("QO", "2025-01", DAY, -0.15),
    ]
    assert reading.skipped == {"option rows": 2, "no price": 1}
    assert reading.products["QC"].name == "Example Grain Futures"
    assert reading.prices["final"].all()


def test_a_cme_reports_title_gives_status_and_date():
    assert not read(REPORT.replace("FINAL POST-CLEARING", "PRELIMINARY")).prices["final"].any()
    next_morning = REPORT.replace("11/18/24 10:33 PM", "11/19/24 12:33 AM")
    assert "--trade-date" in refusal(next_morning)
    assert prices(next_morning, trade_date=DAY) == prices(REPORT)


def test_a_cme_report_cut_anywhere_gives_no_wrong_price():
    whole = set(prices(REPORT))
    for end in range(REPORT.index("DEC24"), REPORT.index("QO Example")):
        try:
            assert set(prices(REPORT[:end])) <= whole
        except FeedError as error:
            assert "line" in str(error)


def test_a_cme_row_out_of_line_is_refused():
    assert "line 5" in refusal(REPORT.replace("429'0A    429'2", "429'0A 429'2"))


def test_the_real_cme_report_equals_a_plain_split_of_its_rows(shared):
    text, expected = (shared / "data/cases/cme_stlags.txt").read_text(), []
    for words in map(str.split, text.splitlines()[3:]):
        if not re.fullmatch(r"[A-Z]{3}\d\d", words[0]):
            title = words
        elif "Options" not in title:
            whole, _, eighths = words[5].lstrip("-").partition("'")
            size = float(whole or 0) + int(eighths or 0) / 8
            expected += [(title[0], -size if words[5][0] == "-" else size)] * (size != 0)
    assert [(row[0], row[3]) for row in listing(read(text))] == expected
    assert len(expected) > 300


FIXML = """<?xml version="1.0" encoding="UTF-8"?>
<FIXML xmlns="http://www.fixprotocol.org/FIXML-5-0"><Batch>
<MktDataFull BizDt="2024-11-18">
  <Instrmt Sym="QOF5" ID="QO" SecTyp="FUT" MMY="202501" MatDt="2024-12-20" Exch="NYMEX">
    <Evnt EventTyp="7" Dt="2024-12-19"/></Instrmt>
  <Full Typ="7" Px="70.1"/><Full Typ="6" Px="69.17" OpenClsSettlFlag="1"/>
  <Full Typ="6" Px="67" OpenClsSettlFlag="4"/><Full Typ="C" Sz="12"/></MktDataFull>
<MktDataFull BizDt="2024-11-18"><Instrmt ID="QD" SecTyp="FUT" MMY="20241202" Exch="NYMEX"/>
  <Full Typ="6" Px="1.234"/></MktDataFull>
<MktDataFull BizDt="2024-11-18"><Instrmt ID="QP" SecTyp="OOF" MMY="202501" StrkPx="70"/>
  <Undly ID="QO" SecTyp="FUT" MMY="202501"/><Full Typ="6" Px="2.5"/></MktDataFull>
</Batch></FIXML>"""


def test_cme_fixml():
    reading = read(FIXML, "nymex.settle.20241118.s.xml")
    assert listing(reading) == [("QO", "2025-01", DAY, 69.17), ("QD", "2024-12-02", DAY, 1.234)]
    assert reading.prices["expiry"].to_list() == [to_day(date(2024, 12, 19)), None]
    assert (reading.skipped, reading.prices["final"].all()) == ({"option rows": 1}, True)
    assert not read(FIXML, "nymex.settle.20241118.e.xml").prices["final"].any()


def test_fixml_that_is_cut_or_expands_or_is_about_trades():
    assert "damaged or incomplete" in refusal(FIXML[:-20])
    assert "DOCTYPE" in refusal(FIXML.replace("<FIXML", "<!DOCTYPE FIXML><FIXML"))
    assert "no settlement prices" in refusal("<FIXML><TrdCaptRpt/></FIXML>")


CHINESE = {
    "yearly": (
        "合约,日期,前收盘,前结算,收盘价,结算价,成交金额\n"
        'xy2501,20241115,1,2,3,,"1,638.46"\n,20241118,1,2,3,7900,5\n'
        "xy2505,20241115,1,2,3,,5\n,20241118,1,2,3,7950,5\n说明：1、报价单位：元/吨,,,,,,\n"
    ),
    "bars": (
        "\t\t\t郑州商品交易所期货每日行情表(2024-11-18)\n"
        "合约代码|昨结算    |今收盘    |今结算    |成交量(手)|交割结算价\n"
        "XY501 |7,800.00  |7,910.00  |7,900.00  |2,121,220 |\n"
        "XY505 |7,850.00  |7,960.00  |7,950.00  |1,594     |\n"
        "XY501C8000|10.00 |12.00     |11.00     |5         |\n"
        "小计  |          |          |          |2,122,819 |\n"
    ),
    "yearly with bars": (
        "\t\t郑州商品交易所期货历史行情(2024)\n交易日期\t|品种月份\t|昨结算\t|今结算\t|空盘量\t|\n"
        "2024-11-18\t|XY501\t|7,800.00\t|7,900.00\t|1,200\t|\n"
        "2024-11-18\t|XY505\t|7,850.00\t|7,950.00\t|1,300\t|\n"
    ),
    "dated by name": (
        "合约代码,今收盘,今结算,前结算,Delta\nXY2501   ,1,7900,2,--\nXY2505   ,1,7950,2,--\n"
        "XO2501-C-4400,1,108,2,0.5\n合计,,,,--\n"
    ),
    "product and month": (
        "日行情 查询日期：20241118\n商品名称\t交割月份\t收盘价\t前结算价\t结算价\n"
        "XY\t2501\t1\t2\t7,900\nXY\t2505\t1\t2\t7,950\nXY小计\t\t\t\t\n总计\t\t\t\t\n"
    ),
}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk"])
@pytest.mark.parametrize("kind", CHINESE)
def test_the_chinese_exchanges(kind, encoding):
    name = "20241118_1.csv" if kind == "dated by name" else "prices.txt"
    found = [(m.upper(), *rest) for m, *rest in prices(CHINESE[kind].encode(encoding), name)]
    assert found == [("XY", "2025-01", DAY, 7900), ("XY", "2025-05", DAY, 7950)]


def test_a_chinese_file_that_a_spreadsheet_has_saved_again():
    text = "合约;日期;结算价\nxy2501;20241118.0;110,5\nTotal;20241118;110,5\n"
    assert prices(text) == [("xy", "2025-01", DAY, 110.5)]


def test_a_chinese_report_in_sections_is_refused_with_no_option_to_try():
    text = "2024年11月18日\n交割月份,前结算,结算价\n商品名称:铜\n2501,1,74000\n"
    assert "--" not in refusal(text)


def test_the_real_shanghai_file(shared):
    found = listing(read((shared / "data/cases/shfe_2018.csv").read_bytes()))
    assert (len(found), found[10]) == (299, ("ag", "2018-02", "2018-01-02", 3827))


@pytest.mark.parametrize(
    "text",
    [
        "symbol,date,settle\nXYF25,20241114,1\n,20241115,2\nXYG25,20241114,3\n,20241115,4\n",
        "market,contract,date,settle\nXY,2025-01,20241114,1\n,,20241115,2\n"
        ",2025-02,20241114,3\n,,20241115,4\n",
    ],
)
def test_a_name_on_a_blocks_first_row_holds_for_the_block(text):
    assert [row[1::2] for row in prices(text)] == [
        ("2025-01", 1), ("2025-01", 2), ("2025-02", 3), ("2025-02", 4),
    ]  # fmt: skip


@pytest.mark.parametrize(
    "rows",
    ["A,20241114,1\nA,20241115,2\n,20241118,3", "A,20241114,1\nB,20241114,2\n,20241115,3"],
)
def test_a_lost_name_is_not_filled_in(rows):
    assert "line 4: market '' is empty" in refusal(f"symbol,date,settle\n{rows}\n")


BLOCKS = [("AA1", None, "2024-11-14", 70.1), ("AA1", None, "2024-11-15", 70.2)]
BLOCKS += [("BB1", None, "2024-06-17", 130.1)]


@pytest.mark.parametrize(
    "text",
    [
        "AA1,11/14/2024,70.1,,BB1,6/17/2024,130.1\n,11/15/2024,70.2,,,,\n",
        "AA1,11/14/2024,70.1,BB1,6/17/2024,130.1\nAA1,11/15/2024,70.2,,,\n",
        "AA1,,,BB1,\n11/14/2024,70.1,,6/17/2024,130.1\n11/15/2024,70.2,,,\n",
        ",AA1,,BB1\n,PX_LAST,,PX_LAST\n11/14/2024,70.1,6/17/2024,130.1\n11/15/2024,70.2,,\n",
        ",Date,PX_LAST,,Date,PX_LAST\nAA1,11/14/2024,70.1,BB1,6/17/2024,130.1\n,11/15/2024,70.2,,,\n",
        "AA1 Date,AA1,BB1 Date,BB1\n11/14/2024,70.1,6/17/2024,130.1\n11/15/2024,70.2,,\n",
        "Date,AA1,Date.1,BB1\n11/14/2024,70.1,6/17/2024,130.1\n11/15/2024,70.2,,\n",
    ],
)
def test_series_side_by_side_keep_their_own_dates(text):
    assert prices(text) == BLOCKS


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("11/14/2024,70.1,,6/17/2024,130.1\n", {}),
        ("AA1,11/14/2024,70.1,9,BB1,6/17/2024,130.1,9\n", {}),
        ("AA1,11/14/2024,70.1,,BB1,6/17/2024,130.1\n", {"columns": {"date": "#2"}, "wide": True}),
        ("11/14/2024,70.1,6/17/2024,130.1\n", {"columns": {"date": "#1", "settle": "#4"}}),
        ("AA1,45610,70.1,,BB1,45460,130.1\n", {"columns": {"date": "#2"}, "wide": True}),
        ("Date,AA1,When,BB1\n11/14/2024,70.1,6/17/2024,130.1\n", {}),
    ],
)
def test_other_blocks_are_refused_whatever_the_options(text, options):
    message = refusal(text, **options)
    assert "a file of its own" in message and "--" not in message


def test_a_nasdaq_datatable():
    columns = [{"name": name, "type": "text"} for name in ("symbol", "date", "last", "settle")]
    datatable = {"data": [["QOF2025", DAY, 69.3, 69.17]], "columns": columns}
    reading = read(json.dumps({"datatable": datatable, "meta": {"next_cursor_id": "a1"}}))
    assert listing(reading) == [("QO", "2025-01", DAY, 69.17)]
    assert reading.next_page == NextPage(query={"qopts.cursor_id": "a1"})
    assert "lacks some" in refusal(json.dumps({"datatable": {"columns": columns, "data": [1]}}))


def eia(total, frequency="daily", **params):
    row = {"period": DAY, "product": "EPC0", "series": "RCLC1", "value": "69.16", "units": "$/BBL"}
    warnings = [{"warning": "incomplete return", "description": "Use offset."}]
    response = {"warnings": warnings, "total": total, "frequency": frequency, "data": [row]}
    return json.dumps({"warnings": warnings, "response": response, "request": {"params": params}})


def test_the_eia():
    assert prices(eia("1")) == [("RCLC1", None, DAY, 69.16)]
    assert read(eia("9", offset=4)).next_page == NextPage(query={"offset": "5"})
    assert read(eia("5", offset=4)).next_page is read(eia("9", length="1")).next_page is None
    assert "frequency=daily" in refusal(eia("1", "weekly"))


def chart(times, closes, zone="America/New_York", **meta):
    stamps = [int(datetime(2024, 11, *time, tzinfo=ZoneInfo(zone)).timestamp()) for time in times]
    meta = {"symbol": "QO=F", "instrumentType": "FUTURE", "exchangeTimezoneName": zone} | meta
    if times[-1][1:]:
        meta["regularMarketTime"] = stamps[-1]
    quote = {"open": [1] * len(closes), "close": closes}
    result = {"meta": meta, "timestamp": stamps, "indicators": {"quote": [quote]}}
    return json.dumps({"chart": {"result": [result], "error": None}})


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Tokyo"])
def test_yahoos_chart(zone):
    closes = [float(np.float32(80.17)), None, 117.640625]
    reading = read(chart([(14,), (15,), (18, 11, 5)], closes, zone))
    assert listing(reading) == [("QO=F", None, "2024-11-14", 80.17), ("QO=F", None, DAY, closes[2])]
    assert reading.prices["final", "is_settle"].rows() == [(True, False), (False, False)]


def test_what_in_a_yahoo_chart_is_no_days_close():
    assert prices(chart([(18,), (18, 19, 5)], [80, 81])) == [("QO=F", None, DAY, 80)]
    assert "interval=1d" in refusal(chart([(18,)], [80], dataGranularity="1wk"))
    failed = {"chart": {"result": None, "error": {"code": "Not Found", "description": "Delisted"}}}
    assert "reports a failure: 'Delisted'" in refusal(json.dumps(failed))


def test_the_moscow_exchange():
    history = {"columns": ["BOARDID", "TRADEDATE", "SECID", "CLOSE", "SETTLEPRICE"]}
    history["data"] = [["RFUD", DAY, "XYZ4", 99, 100.5]]
    cursor = {"columns": ["INDEX", "TOTAL", "PAGESIZE"], "data": [[0, 150, 100]]}
    reading = read(json.dumps({"history": history, "history.cursor": cursor}))
    assert listing(reading) == [("XY", "2024-12", DAY, 100.5)]
    assert reading.next_page == NextPage(query={"start": "100"})


@pytest.mark.parametrize(
    "text",
    [REPORT, FIXML, *CHINESE.values(), eia("9"), chart([(14,), (18, 11, 5)], [80.5, 81])],
    ids=range(9),
)
def test_a_damaged_layout_is_refused_or_read_but_never_a_crash(text):
    random, refused = np.random.default_rng(16), 0
    for _ in range(30):
        at, length = random.integers(len(text)), random.integers(12)
        patch = random.choice(["", "\n", ",", "|", "0", "99999999", '"', "null", " ", "[]"])
        try:
            found = read(text[:at] + patch + text[at + length :], "20241118.txt").prices
            assert found["settle"].is_finite().all()
        except FeedError:
            refused += 1
    assert refused
