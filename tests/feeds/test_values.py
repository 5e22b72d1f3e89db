"""Dates, numbers and contracts: written by the standard library's formatting, and read back."""

from datetime import date
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from settlewatch.days import to_day
from settlewatch.errors import InvalidInput
from settlewatch.feeds.parsing.bad_values import BadValue
from settlewatch.feeds.parsing.dates import parse_dates
from settlewatch.feeds.parsing.numbers import parse_price, parse_ticks
from settlewatch.feeds.reading import Quoting
from settlewatch.wording import price_text
from tests.feeds.readers import TODAY, listing, prices, read, refusal

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)
days = st.lists(st.dates(date(1975, 1, 1), TODAY), min_size=1, max_size=12, unique=True)

CERTAIN = [
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d %b %Y", "%d-%b-%y", "%d%b%Y", "%b %d, %Y",
    "%A, %B %d, %Y", "%Y-%m-%dT23:30:00-06:00", "%Y-%m-%d 00:00:00.000", "%Y年%m月%d日",
    "%Y-%m-%dT00:00:00Z", "%a %d %B %Y 4:00 PM",
]  # fmt: skip
ORDERED = {
    "%d/%m/%Y": "dmy", "%m/%d/%Y": "mdy", "%d.%m.%Y": "dmy", "%m-%d-%Y": "mdy",
    "%m/%d/%y": "mdy", "%d.%m.%y": "dmy", "%d/%m/%Y 17:00": "dmy", "%y%m%d": "ymd",
}  # fmt: skip


@seeded
@given(days, st.sampled_from(CERTAIN))
def test_dates_that_explain_themselves(dates, spelling):
    texts = [day.strftime(spelling) for day in dates]
    assert parse_dates(texts, None, TODAY) == list(map(to_day, dates))


@seeded
@given(days, st.sampled_from(list(ORDERED)))
def test_dates_in_doubt_are_right_or_name_the_setting(dates, spelling):
    texts, expected = [day.strftime(spelling) for day in dates], list(map(to_day, dates))
    assert parse_dates(texts, ORDERED[spelling], TODAY) == expected
    try:
        assert parse_dates(texts, None, TODAY) == expected
    except BadValue as doubt:
        assert "date_order" in str(doubt)
        assert "%y" in spelling or all(day.day <= 12 for day in dates)


@pytest.mark.parametrize(
    "text",
    ["45309", "45309.75", "1705536000", "1705536000000", "18. Januar 2024", "18th Jan 2024"],
)
def test_other_spellings_of_a_date(text):
    assert parse_dates([text], None, TODAY) == [to_day(date(2024, 1, 18))]


def test_one_late_row_decides_the_order_of_all():
    early = "".join(f"M{n},01/02/2024,5\n" for n in range(3_000))
    reading = read(f"market,date,settle\n{early}Z,01/13/2024,5\n")
    assert listing(reading)[0][2] == "2024-01-02"


def test_year_first_is_not_mistaken_for_day_first():
    assert "date_order" in refusal("date,settle\n24/01/15,5\n24/01/16,6\n24/01/17,7\n")
    assert prices("date,settle\n15/01/24,5\n16/01/24,6\n")[0][2] == "2024-01-15"


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("13/01/2024,5\n01/14/2024,6", "line 3: trade date '01/14/2024' has day and month in"),
        ("2024-01-02,5\n2024-02-30,6", "line 3: trade date '2024-02-30' is not a date"),
        ("2024-01-02,5\n2024-11-21,6", "line 3: trade date '2024-11-21' is in the future"),
        ("2024-01-02,5\n,6", "line 3: has no date"),
        ("2024-01-02,5\n1705532400,6", "line 3: trade date '1705532400' may mark the start"),
    ],
)
def test_bad_dates_are_named(rows, message):
    assert message in refusal(f"date,settle\n{rows}\n")


def settles(texts, separator="\t", **options):
    rows = [separator.join([f"M{n}", "2024-01-02", text]) for n, text in enumerate(texts)]
    text = "\n".join([separator.join(["market", "date", "settle"]), *rows, ""])
    return read(text, **options).prices["settle"].to_list()


@seeded
@given(
    st.lists(st.integers(-(10**9), 10**9).filter(bool), min_size=1, max_size=8),
    st.integers(0, 5),
    st.sampled_from([".,", ". ", ".", ",.", ",\u00a0", ",\u202f", ","]),
)
def test_numbers_are_right_or_name_the_setting(units, places, marks):
    swap = str.maketrans({".": marks[0], ",": marks[1:]})
    texts = [f"{unit / 10**places:,.{places}f}".translate(swap) for unit in units]
    expected = [unit / 10**places for unit in units]
    assert settles(texts, ";", decimal="point" if marks[0] == "." else "comma") == expected
    try:
        found = settles(texts, ";")
    except Exception as doubt:
        assert "--decimal" in str(doubt)
        assert places in (0, 3)
    else:
        assert found == expected


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-.75", -0.75), ("−37.63", -37.63), ("(37.63)", -37.63), ("37.63-", -37.63),
        ("$1,234.50", 1234.5), ("-$5.25", -5.25), ("12,5 €", 12.5), ("1'234.50", 1234.5),
        ("1,28,425.00", 128425), ("1.5E+3", 1500), ("364 3/4", 364.75), ("364¾", 364.75),
        ("１２.５", 12.5), ("3.233", 3.233), ("0,125", 0.125),
    ],
)  # fmt: skip
def test_spellings_of_a_number(text, value):
    assert settles([text]) == [value]


@pytest.mark.parametrize("text", ["inf", "1e999", "12.5%", "1.2.3", "1,23,4", "about 5", "1_0"])
def test_what_is_no_number_is_refused(text):
    assert "line 3: settle" in refusal(f"date\tsettle\n2024-01-02\t1.5\n2024-01-03\t{text}\n")


def test_the_other_columns_settle_a_doubtful_mark():
    text = 'date,settle,change\n2024-01-02,"132.265","{}"\n'
    assert prices(text.format("-0,17%"))[0][3] == 132265
    assert prices(text.format("-0.17%"))[0][3] == 132.265
    assert "--decimal" in refusal('date,settle\n2024-01-02,"1,234"\n')
    assert "another decimal mark" in refusal("date;settle\n2024-01-02;1,5\n2024-01-03;1.5\n")


def test_gaps_are_counted_and_zero_is_one_unless_allowed():
    marks = [".", "null", "#N/A N/A", "", "NaN", "-", "-999.00", "0.00", "-37.63"]
    text = "date,settle\n" + "".join(f"2024-01-0{n + 1},{m}\n" for n, m in enumerate(marks))
    reading = read(text, market="CL", missing="-999")
    assert reading.prices["settle"].to_list() == [-37.63]
    assert reading.skipped == {"no price": 7, "zero settle": 1}
    allowed = read(text, market="CL", missing="-999", quoting={"cl": Quoting(allow_zero=True)})
    assert allowed.prices["settle"].to_list() == [0, -37.63]


@seeded
@given(st.integers(0, 200), st.integers(0, 31), st.integers(0, 7), st.sampled_from("'-"))
def test_32nds_with_a_truncated_third_digit(whole, ticks, eighths, mark):
    text = f"{whole}{mark}{ticks:02}{eighths * 10 // 8}"
    assert parse_ticks(text, "32nds") == whole + (ticks + Fraction(eighths, 8)) / 32


def test_fractions_follow_each_markets_setting():
    quoting = {"m0": Quoting("32nds"), "m1": Quoting("8ths"), "m2": Quoting("64ths")}
    assert settles(["117'205", "364'6", "1-32", "5.5"], quoting=quoting) == [
        117.640625, 364.75, 1.5, 5.5,
    ]  # fmt: skip
    assert settles(["117-20+", "-0'4", "1.25"], quoting=quoting) == [117.640625, -0.5, 1.25]
    assert "set the market's fraction" in refusal("date,settle\n2024-01-02,117'205\n")
    for text in ("117'32", "117'204", "117'2"):
        message = refusal(f"date,settle\n2024-01-02,{text}\n", market="M0", quoting=quoting)
        assert "line 2" in message and "is not a price in 32nds" in message


CONTRACTS = [
    "%Y-%m", "%Y%m", "%Y%m00", "%m/%Y", "%b %y", "%b-%y", "%b%y", "%B %Y", "{code} (%b %y)",
    "{code}%y", "CL{code}%y", "CL{code}%Y", "CL{code}{digit}", "CL{code}{digit} Comdty",
    "CL{code}%y.NYM", "%Y-%m-19", "19-%b-%Y", "%Y-%m-01", "CL %b %y",
]  # fmt: skip


@seeded
@given(st.dates(date(1975, 1, 1), TODAY), st.integers(0, 100), st.sampled_from(CONTRACTS))
def test_contract_spellings(traded, ahead, spelling):
    year, month = divmod(traded.year * 12 + traded.month - 1 + ahead, 12)
    delivery = date(year, month + 1, 1)
    text = delivery.strftime(spelling).format(code="FGHJKMNQUVXZ"[month], digit=year % 10)
    expected = [("CL", f"{delivery:%Y-%m}", str(traded), 5)]
    assert prices(f"market,contract,date,settle\nCL,{text},{traded},5\n") == expected
    if text.startswith("CL"):
        assert prices(f"symbol,date,settle\n{text},{traded},5\n") == expected


@pytest.mark.parametrize("name", ["DAX30", "IBEX35", "US10", "NG1", "SP500", "CL=F", "STOXX50"])
def test_names_that_only_look_like_tickers(name):
    assert prices(f"symbol,date,settle\n{name},2024-01-02,5\n")[0][:2] == (name, None)


def test_daily_and_weekly_contracts_stay_apart_from_the_month():
    labels = ["2024-12", "2024-12-02", "2024-12-W2"]
    for spellings in (labels, ["CLZ24", "CLZ24 D02", "CLZ24 W2"]):
        rows = "".join(f"CL,{text},2024-11-19,{n + 1}\n" for n, text in enumerate(spellings))
        assert [row[1] for row in prices(f"market,contract,date,settle\n{rows}")] == labels


def test_expiries_name_the_month_unless_it_has_several():
    text = "symbol,expiry,date,settle\n" + "".join(
        f"N,{expiry},2024-11-19,5\n" for expiry in ("2024-12-05", "2024-12-26", "2025-01-30")
    )
    assert [row[1] for row in prices(text)] == ["2024-12-05", "2024-12-26", "2025-01"]
    assert prices(text, daily_contracts=True)[2][1] == "2025-01-30"
    assert read(text).prices["expiry"][2] == to_day(date(2025, 1, 30))


def test_a_ticker_outranks_its_expiry_month():
    reading = read("symbol,last trade date,date,settle\nCLF25,2024-12-19,2024-11-19,5\n")
    assert listing(reading) == [("CL", "2025-01", "2024-11-19", 5)]
    assert reading.prices["expiry"][0] == to_day(date(2024, 12, 19))


@pytest.mark.parametrize("month", ["12", "DEC", "Z", "12.0"])
def test_month_year_and_day_columns(month):
    rows = f"CL,{month},2024,,2024-11-19,5\nCL,{month},24,02,2024-11-19,6\n"
    found = prices(f"product,month,year,contract day,date,settle\n{rows}")
    assert [row[1] for row in found] == ["2024-12", "2024-12-02"]


def test_an_unknown_contract_is_refused():
    text = "market,contract,date,settle\nCL,2024-12,2024-01-02,5\nCL,2024-13,2024-01-02,5\n"
    assert "line 3: contract '2024-13' is no contract" in refusal(text)


@pytest.mark.parametrize(
    ("typed", "price"),
    {
        "1,234.5": 1234.5, "1234,5": 1234.5, "1.234,5": 1234.5, "1\u202f234,5": 1234.5,
        "1'234.5": 1234.5, "1,234,567": 1234567, "1.234.567": 1234567, "1 234": 1234,
        "1.234": 1.234, "0,123": 0.123, "1234,567": 1234.567, " −37,63 ": -37.63, ".5": 0.5,
    }.items(),
)  # fmt: skip
def test_typed_prices(typed, price):
    assert parse_price(typed) == price


@pytest.mark.parametrize(
    "typed", ["", "1,234", "1,23.4", "1.2.3", "117'205", "12 5", "nan", "1_000", "1e999"]
)
def test_doubtful_typed_prices_are_refused(typed):
    with pytest.raises(InvalidInput):
        parse_price(typed)


def test_a_typed_price_follows_the_markets_fraction():
    assert [parse_price(text, "32nds") for text in ("117'205", "117.5")] == [117.640625, 117.5]
    with pytest.raises(InvalidInput, match="not a price in 32nds"):
        parse_price("117'33", "32nds")


@seeded
@given(st.floats(-1e15, 1e15).map(lambda price: round(price, 8)))
def test_a_price_can_be_typed_as_it_is_shown(price):
    assert parse_price(price_text(price)) == pytest.approx(price, rel=1e-11, abs=0)
