"""Which column holds what, which rows are prices, and the options that steer both."""

import io

import numpy as np
import polars as pl
import pytest

from tests.feeds.readers import listing, prices, read, refusal

CL = [("CL", None, "2024-01-18", 74.5), ("CL", None, "2024-01-19", 73.25)]
BOTH = [*CL, ("NG", None, "2024-01-18", 2.5), ("NG", None, "2024-01-19", 2.75)]


@pytest.mark.parametrize(
    "text",
    [
        "Date,Settle\n2024-01-18,74.5\n2024-01-19,73.25",
        "2024-01-18,74.5\n2024-01-19,73.25\n",
        "date   settle\n2024-01-18   74.5\n2024-01-19  73.25\n",
        "Crude, daily\nExported,2024-02-01\nRows,2\n\nDay,US dollars a barrel of crude\n"
        "2024-01-18,74.5\n\n2024-01-19,73.25\n,\nTotal,147.75\nSource: a vendor, 2024\n",
        "Date,Settle\n,USD\n2024-01-18,74.5\nDate,Settle\n# page 2\n2024-01-19,73.25\n",
        "Prior Settle,Last,Close,Settle,Date\n1,2,3,74.5,2024-01-18\n1,2,3,73.25,2024-01-19\n",
        "Date,PREVCLOSE,Settle (T-1),Adj Close,Close\n20240118,1,2,3,74.5\n20240119,1,2,3,73.25\n",
        "Date,Year,Month,Close,Volume\n2024-01-18,,,74.5,1\n2024-01-19,,,73.25\n",
        "Price,Close,Open\nTicker,CL,CL\nDate,,\n2024-01-18,74.5,1\n2024-01-19,73.25,1\n",
        "<TICKER>,<DATE>,<TIME>,<CLOSE>\nCL,20240118,000000,74.5\nCL,20240119,000000,73.25\n",
        "No.,date,CL\n1,2024-01-18,74.5\n2,2024-01-19,73.25\n",
        "Date,Last,D. Settle\n2024-01-18,1,74.5\n2024-01-19,1,73.25\n",
        "Exchange Date,Close,Net\n2024-01-18,74.5,1\n2024-01-19,73.25,1\n",
        "Datum;Vortag;Schlusskurs;Abrechnungspreis\n18.01.2024;1;2;74,5\n19.01.2024;1;2;73,25\n",
        "Date;Dernier;Cours de compensation\n18/01/2024;1;74,5\n19/01/2024;1;73,25\n",
        "date,field,value\n2024-01-18,PX_SETTLE,74.5\n2024-01-19,PX_SETTLE,73.25\n"
        "2024-01-19,PX_LAST,1\n2024-01-22,PX_VOLUME,9\n",
        ",date,settle\n0,2024-01-18,74.5\n1,2024-01-19,73.25\n",
        "Day,Date,CL Open,CL Close\nThu,2024-01-18,1,74.5\nFri,2024-01-19,1,73.25\n",
        "Market,Symbol,Date,Settle\nNYMEX,CL,2024-01-18,74.5\nNYMEX,cl ,2024-01-19,73.25\n",
        'sep=;\nDate;Settle;Note\n18.01.2024;74,5;"a;\nb"\n19.01.2024;73,25;5" pipe\n',
    ],
)
def test_one_series(text):
    assert prices(text, "CL.csv") == CL


@pytest.mark.parametrize(
    "text",
    [
        "date,CL,NG,note\n2024-01-18,74.5,2.5,calm\n2024-01-19,73.25,2.75,\n",
        ",CL,NG\n2024-01-18,74.5,2.5\n2024-01-19,73.25,2.75\n",
        "Unnamed: 0,date,CL,NG\n7,2024-01-18,74.5,2.5\n9,2024-01-19,73.25,2.75\n",
        ",2024-01-18,2024-01-19\nCL,74.5,73.25\nNG,2.5,2.75\n",
        "Name,Crude oil,Natural gas\nCode,CL,NG\n2024-01-18,74.5,2.5\n2024-01-19,73.25,2.75\n",
        '{"2024-01-18": {"CL": 74.5, "NG": 2.5}, "2024-01-19": {"CL": 73.25, "NG": 2.75}}',
        '{"schema": {"fields": [{"name": "index"}]}, "data": ['
        '{"index": "2024-01-18", "CL": 74.5, "NG": 2.5},'
        '{"index": "2024-01-19", "CL": 73.25, "NG": 2.75}]}',
        '[{"date": "2024-01-18", "rows": [{"sym": "CL", "px": 74.5}, {"sym": "NG", "px": 2.5}]},'
        '{"date": "2024-01-19", "rows": [{"sym": "CL", "px": 73.25}, {"sym": "NG", "px": 2.75}]}]',
        "market,2024-01-18,2024-01-19\nCL,74.5,73.25\nNG,2.5,2.75\n",
        "Date,CL Settle,CL Volume,NG Settle\n2024-01-18,74.5,9,2.5\n2024-01-19,73.25,9,2.75\n",
        "Price,Close,Close,High,High\nTicker,CL,NG,CL,NG\nDate,,,,\n"
        "2024-01-18,74.5,2.5,1,1\n2024-01-19,73.25,2.75,1,1\n",
        ",CL,,NG,\nDates,PX_OPEN,PX_SETTLE,PX_OPEN,PX_SETTLE\n"
        "2024-01-18,1,74.5,1,2.5\n2024-01-19,1,73.25,1,2.75\n",
        "CL,,,NG,\nDate,PX_LAST,,Date,PX_LAST\n"
        "2024-01-18,74.5,,2024-01-19,2.75\n2024-01-19,73.25,,2024-01-18,2.5\n",
        "Sourcekey,CL,NG\nDate,Crude (dollars),Gas (dollars)\n"
        "2024-01-18,74.5,2.5\n2024-01-19,73.25,2.75\n",
    ],
)
def test_wide_tables(text):
    assert prices(text) == BOTH


@pytest.mark.parametrize("headings", ["CLH24,CLJ24", "Mar 24,Apr 24", "2024-03,2024-04"])
def test_a_column_for_each_contract(headings):
    found = prices(f"date,{headings}\n2024-01-18,74.5,75\n", "CL.csv")
    assert found == [("CL", "2024-03", "2024-01-18", 74.5), ("CL", "2024-04", "2024-01-18", 75)]


@pytest.mark.parametrize(
    "headings",
    [
        "Date,Prior Settle,Volume",
        "Date,Open,Ultimo",
        "Datum,Slotkoers,Hoogste",
        "Date,Settle,Settle",
        "Date,Settle USD,Settle EUR",
        "Date,Last,Ajuste",
        "Date,Old Settle,Close",
        "Expiry,Settle,Volume",
        "Date,O,H,L",
        "Date,CP,Gold,Silver",
        "Date,Metal,Energy",
        "Date,Daily Settlement,Final Settlement",
    ],
)
def test_doubt_is_refused_with_the_columns_found(headings):
    message = refusal(f"{headings}\n2024-01-18,74.5,74.6\n")
    assert all(repr(heading) in message for heading in headings.split(","))


@pytest.mark.parametrize(
    ("name", "series"),
    [
        ("Gold Futures Historical Data (2).csv", ("Gold", None)),
        ("brent_2024-01-19.csv.gz", ("brent", None)),
        ("clh24_price-history-01-19-2024.csv", ("CL", "2024-03")),
        ("brent_20240119_1830.csv", ("brent", None)),
        ("brent_2024-01-19T18-30-00Z.csv", ("brent", None)),
        ("brent_240119.csv", ("brent", None)),
        ("brent 19Jan24.csv", ("brent", None)),
        ("NIFTY50_DEC24.csv", ("NIFTY50_DEC24", None)),
        ("CL_H24.csv", ("CL", "2024-03")),
        ("CL_v2.csv", ("CL_v2", None)),
        ("prices_jan24.csv", ("prices_jan24", None)),
        ("CLH99.csv", ("CLH99", None)),
    ],
)
def test_the_file_name_names_the_series(name, series):
    assert prices("date,close\n2024-01-18,5\n", name)[0][:2] == series


def test_market_and_contract_options():
    text = "date,close\n2024-01-18,5\n"
    assert prices(text, "CLH24.csv", market="WTI")[0][:2] == ("WTI", "2024-03")
    assert prices(text, market="WTI", contract="2024-06")[0][:2] == ("WTI", "2024-06")
    assert "'CL', 'NG'" in refusal("date,CL,NG\n2024-01-18,5,6\n", market="WTI")


def test_the_trade_date_of_a_file_without_the_column():
    text = "symbol,settle\nCL,74.5\nTotal,74.5\n"
    assert "--trade-date" in refusal(text, "eod_20240118.csv")
    assert prices(text, "eod_20240118.csv", trade_date="filename") == CL[:1]
    assert prices(text, trade_date="2024-01-18") == CL[:1]
    for title in ("Trade date: 18 Jan 2024", "18-Jan-2024", "Settlements for 18 Jan 2024"):
        assert prices(f"{title}\n{text}") == CL[:1]
    for title in ("Printed 18 Jan 2024", "18 Jan 2024 06:30", "17-Jan-2024\n18-Jan-2024"):
        assert "--trade-date" in refusal(f"{title}\n{text}")


def test_the_date_in_a_daily_files_name_settles_day_and_month():
    text = "date,symbol,settle\n02/01/2024,CL,74.5\n"
    assert prices(text, "eod_20240201.csv")[0][2] == "2024-02-01"
    assert prices(text, "eod_2024-01-02.csv")[0][2] == "2024-01-02"
    assert "--date-order" in refusal(text, "eod_20240202.csv")


def test_calendar_columns_are_no_contract():
    text = "date,year,month,close\n2024-01-31,2024,1,5\n2024-02-01,2024,2,6\n"
    assert [row[1] for row in prices(text)] == [None, None]


def test_mapping_filter_and_aliases():
    text = "Tag;Art;Name;Abrechnung\n18.01.2024;FUT1;Rohöl;74,5\n18.01.2024;KASSA;Rohöl;x\n"
    columns = {"date": "tag", "settle": "#4"}
    reading = read(text, columns=columns, where={"art": "fut*"}, aliases={"ROHÖL": "CL"})
    assert listing(reading) == CL[:1]
    assert reading.skipped == {"left out by the row filter": 1}
    assert reading.columns["Abrechnung"] == "settle: '74,5' is 74.5"
    assert "there is no column 'Preis'" in refusal(text, columns={"settle": "Preis"})


def test_a_scale_starts_on_its_date_and_gives_the_exact_price():
    text = "date,CL,NG\n2024-01-18,75.32,7\n2024-01-19,7532,7\n2024-01-22,75.32,7\n"
    scale = [
        {"factor": 1, "since": "2024-01-22", "market": "cl"},
        {"factor": 0.01, "since": "2024-01-19", "market": "cl"},
        {"factor": 0.1},
    ]
    assert [row[3] for row in prices(text, scale=scale)] == [75.32] * 3 + [0.7] * 3


@pytest.mark.parametrize(
    ("heading", "future", "option"),
    [("strike", "0.0", "75"), ("put/call", "XX", "CE"), ("instrument", "FUTIDX", "OPTIDX")],
)
def test_option_rows_are_counted(heading, future, option):
    rows = f"CL,{future},2024-01-18,74.5\nCL,{option},2024-01-18,1.5\n"
    reading = read(f"symbol,{heading},date,settle\n{rows}")
    assert (listing(reading), reading.skipped) == (CL[:1], {"option rows": 1})


def test_option_and_spread_symbols():
    rows = "".join(f"{s},2024-01-18,5\n" for s in ("CLH4", "LOH4 C7500", "CLH4-CLJ4"))
    assert read(f"symbol,date,settle\n{rows}").skipped == {"option rows": 1, "spread rows": 1}


@pytest.mark.parametrize(
    ("heading", "early", "late"),
    [("status", "Preliminary", "Final"), ("final", "false", "true"), ("preliminary", "Y", "N")],
)
def test_preliminary_and_final_marks(heading, early, late):
    rows = f"2024-01-18,74.5,{late}\n2024-01-18,70,{early}\n2024-01-19,73.25,{early}\n"
    reading = read(f"date,settle,{heading}\n{rows}", "CL.csv")
    assert (listing(reading), reading.prices["final"].to_list()) == (CL, [True, False])


def test_a_whole_file_can_be_preliminary():
    text = "date,settle\n2024-01-18,5\n"
    early = [
        read(text, preliminary=True),
        read(text, "cl_prelim.csv"),
        read(f"PRELIMINARY\n{text}"),
    ]
    assert [reading.prices["final"][0] for reading in (read(text), *early)] == [1, 0, 0, 0]


def test_a_repeat_is_counted_and_a_conflict_is_named():
    text = "market,contract,date,settle\nCL,2024-03,2024-01-18,74.5\ncl,H24,2024-01-18,{}\n"
    assert read(text.format("74.50")).skipped == {"repeated rows": 1}
    assert refusal(text.format(75)).startswith(
        "prices.csv, line 3: conflict: CL 2024-03 on 2024-01-18 is 75.0 here and 74.5 in line 2."
    )


@pytest.mark.parametrize(
    "text",
    [
        "date,CL,NG\n2024-01-18,69,3\ndate,GC,SI\n2024-01-19,2600,31\n",
        "Gold\ndate,settle\n2024-01-18,2600\nSilver\n2024-01-19,31\n",
        "market,date,settle\nA,2024-01-18,69\nB,not known,70\n",
    ],
)
def test_what_may_be_another_series_or_a_price_is_no_note(text):
    assert "is not a date" in refusal(text)


@pytest.mark.parametrize(
    ("headings", "row", "series"),
    [
        ("market,symbol", "Crude,CLH24", ("Crude", "2024-03")),
        ("market,held contract", "CL,202403", ("CL", "2024-03")),
        ("market,contract", "ABM27,2024-03", ("ABM27", "2024-03")),
        ("symbol,contract", "CLH24,2024-02-20", ("CL", "2024-03")),
        ("contract", "CLH24 (Mar '24)", ("CL", "2024-03")),
        ("symbol", "VX48/X4", ("VX48", "2024-11")),
        ("contract,strip", "B,Mar24", ("B", "2024-03")),
        ("product,contract,strip", "Gas basis,WAH,Mar24", ("WAH", "2024-03")),
        ("product id,pillar", "FGBL,Mar 24", ("FGBL", "2024-03")),
        ("clearing symbol,period", "CL,202403", ("CL", "2024-03")),
        ("ric", "CLH4^2", ("CL", "2024-03")),
        ("market,month", "CL,M1", ("CL (M1)", None)),
        ("symbol", "WTI M1", ("WTI M1", None)),
    ],
)
def test_where_market_and_contract_come_from(headings, row, series):
    assert prices(f"{headings},date,settle\n{row},2024-01-18,5.5s\n")[0][:2] == series


@pytest.mark.parametrize("padding", [0, 2_000])
@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("CL,2024-01-18,1,234.5,9\n", "has more cells than the 4 headings"),
        ("CL,2024-01-18,7", "the file ends in the middle of this row"),
        ("CL,2024-0", "trade date '2024-0' is not a date"),
        ('CL,2024-01-18,"7,9\n', "a quote is misplaced"),
        ("CL;2024-01-18;7;9\nNG,2024-01-18,7,9\n", "has no date"),
        (",2024-01-18,7,9\n", "market '' is empty"),
        ("C\x1bL,2024-01-18,7,9\n", "market 'C\\x1bL' has a control character"),
    ],
)
def test_a_damaged_row_is_refused_by_its_line(row, problem, padding):
    good = "".join(f"M{n},2024-01-18,5.5,9\n" for n in range(2 + padding))
    message = refusal(f"\n\nmarket,date,settle,volume\n\n{good}{row}")
    assert f"line {7 + padding}: {problem}" in message


def test_places_on_the_curve_are_no_months_unless_other_months_stand_beside_them():
    found = prices("date,M1,M2\n2021-01-18,74.5,75\n", "CL.csv")
    assert [row[:2] for row in found] == [("CL (M1)", None), ("CL (M2)", None)]
    found = prices("date,M1,N1\n2021-01-18,74.5,75\n", "CL.csv")
    assert [row[:2] for row in found] == [("CL", "2021-06"), ("CL", "2021-07")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Trade,Prior,Last\nDate,Settle,Price\n2024-01-18,68.1,69.1\n", "'Settle' may not be"),
        ("Date,Settlement,Price\n2024-01-18,20240122,69.1\n", "'Settlement' may not be"),
        ("Date,Settled,Close\n2024-01-18,1,69.1\n", "'Settled' may not be"),
        ("Date Open Settle Vol\n2024-01-18 1 2 3\n2024-01-19   2 3\n", "line 3: has fewer cells"),
        ("As of: 2024-01-18\nMonth,Settle\nMAR 24,69\nGold\nAPR 24,2000\n", "line 4: may start"),
        ("As of: 2024-01-18\nSym,Settle\nCL,69\nAs of: 2024-01-19\nGC,2000\n", "line 4: may start"),
        ("Date,Contract,Settle\n2024-11-19,2024-01-25,69\n", "line 2: contract '2024-01-25' ended"),
        (
            "Date,Exchange,Symbol,Settle\n2024-01-18,CBOT,C,440\n2024-01-19,IFEU,C,7000\n",
            "line 3: market 'C' is both 'CBOT' and 'IFEU'",
        ),
    ],
)
def test_what_would_pass_for_the_wrong_price_is_refused(text, message):
    assert message in refusal(text)


@pytest.mark.parametrize(
    ("stamps", "options", "days"),
    [
        (("1705014000", "1705273200"), {}, ["2024-01-12", "2024-01-15"]),  # Thu and Sun, 23:00
        (("1705100400", "1705359600"), {}, ["2024-01-12", "2024-01-15"]),  # Fri and Mon, 23:00
        (("2024-01-15 23:30", "2024-01-16 6:00 PM"), {}, ["2024-01-15", "2024-01-16"]),
        (
            ("2024-01-14T18:00:00-05:00", "2024-01-16T00:00:00-05:00"),
            {"evening": "next_day"},
            ["2024-01-15", "2024-01-16"],
        ),
    ],
)
def test_a_time_after_noon_may_open_the_next_session(stamps, options, days):
    text = "time,close\n" + "".join(f"{stamp},5\n" for stamp in stamps)
    assert [row[2] for row in prices(text, **options)] == days


def test_a_written_sunday_evening_is_refused():
    assert "--evening" in refusal("time,close\n2024-01-14T23:00:00Z,5\n2024-01-15T23:00:00Z,6\n")


def test_parquet_as_pandas_writes_it():
    file = io.BytesIO()
    pl.DataFrame(
        {
            "('CL', 'Open')": [1.0, 1.0],
            "('CL', 'Close')": [74.5, 73.25],
            "('NG', 'Close')": [2.5, 2.75],
            "__index_level_0__": np.array(["2024-01-17T23", "2024-01-19"], "datetime64[ms]"),
        }
    ).write_parquet(file)
    assert prices(file.getvalue(), evening="next_day") == BOTH
