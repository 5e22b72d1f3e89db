"""Dates in any usual spelling. The whole column decides whether day or month comes first."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from settlewatch.days import to_day
from settlewatch.feeds.parsing.bad_values import BadValue, quoted
from settlewatch.settings.feeds import DateOrder

FIRST_YEAR, LAST_YEAR = 1900, 2199

_MONTH_NAMES = (
    "jan january januar janv janvier ene enero janeiro gen gennaio januari",
    "feb february februar fev fevr fevrier febrero fevereiro febbraio februari",
    "mar march marz mrz mars marzo marco mrt maart",
    "apr april avr avril abr abril aprile",
    "may mai mayo maio mag maggio mei",
    "jun june juni juin junio junho giu giugno",
    "jul july jly juli juil juillet julio julho lug luglio",
    "aug august aout ago agosto augustus",
    "sep sept september septembre septiembre set setembro settembre",
    "oct october okt oktober octobre octubre out outubro ott ottobre",
    "nov november novembre noviembre novembro",
    "dec december dez dezember decembre dic diciembre dezembro dicembre",
)
MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}

CLOCK = re.compile(
    r"(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)? ?"
    r"(?P<half>[ap]m)? ?(?P<zone>[a-z]{1,4})? ?(?P<offset>[+-][\d:]{2,5})?$"
)
_FILLER = re.compile(
    r"\b(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b"
    r"|\b(?:of|de)\b|(?<=\d)(?:st|nd|rd|th)\b"
)
_PART = r"(\d{1,4}|[a-z]{3,10})"
_GAP = r"(?:[-/., '年月년월]{1,3}|(?<=\d)(?=[a-z])|(?<=[a-z])(?=\d))"
_THREE_PARTS = re.compile(f"{_PART}{_GAP}{_PART}{_GAP}{_PART}[.日일]?", re.ASCII)
_SERIAL = re.compile(r"([1-7]\d{4})(?:[.,]\d+(?:e0)?)?", re.ASCII)
_EPOCH = re.compile(r"(\d{9,10})(?:\d{3}){0,3}", re.ASCII)
_SERIAL_OF_1970 = 25_569
_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")

# A two-digit year is the latest such year that is no further ahead than this.
_YEARS_AHEAD = 20


class DateMeanings(NamedTuple):
    """What a text can mean: one day for certain, or one for each order that gives a real date."""

    certain: int | None
    by_order: dict[DateOrder, int]


_NO_DATE = DateMeanings(None, {})


def plain(text: str) -> str:
    """Lower case, with no accents and no full-width forms."""
    if text.isascii():
        return text.lower()
    marked = unicodedata.normalize("NFKD", text.casefold())
    return unicodedata.normalize("NFC", "".join(c for c in marked if not unicodedata.combining(c)))


def is_date(text: str) -> bool:
    """Whether the text can be a date, if only as a spreadsheet's serial number."""
    return _spelling(text, 2000) != _NO_DATE


@lru_cache(maxsize=4096)
def looks_like_date(text: str) -> bool:
    """Whether the text is a date even to someone who has not seen its heading."""
    if text.isdigit():
        return len(text) == 8 and _spelling(text, 2000).certain is not None
    return is_date(text) and not _SERIAL.fullmatch(text)


def is_plain_date(text: str) -> bool:
    """Whether the text is a date where it labels a row, as Unix milliseconds are too."""
    return looks_like_date(text) or (len(text) > 11 and is_date(text))


def parse_dates(
    texts: Sequence[str], order: DateOrder | None, today: date, witnesses: Iterable[str] = ()
) -> list[int]:
    """Each text as days since 1970. The file's other dates, `witnesses`, may settle the order."""
    spellings = [_spelling(text, today.year) for text in texts]
    if _NO_DATE in spellings:
        raise BadValue(texts[spellings.index(_NO_DATE)], "is not a date")
    unsure = {t: s.by_order for t, s in zip(texts, spellings, strict=True) if s.certain is None}
    if unsure and order is None:
        order = _decide(unsure, (_spelling(text, today.year).by_order for text in witnesses))
    days = {}
    for text, by_order in unsure.items():
        if order not in by_order:
            raise BadValue(text, f"is not a date in the order {order} that date_order gives")
        days[text] = by_order[order]
    return [
        days[t] if s.certain is None else s.certain for t, s in zip(texts, spellings, strict=True)
    ]


def certain_days(texts: Iterable[str], today: date) -> set[int]:
    """The days of those texts that can be read in one way only."""
    days = (_spelling(text, today.year).certain for text in texts)
    return {day for day in days if day is not None}


def order_giving(texts: Sequence[str], dates: Iterable[str], today: date) -> DateOrder | None:
    """The one order in which the latest of the texts is among these dates, and all are dates."""
    days = certain_days(dates, today)
    if not days:
        return None
    unsure = [by_order for text in texts if (by_order := _spelling(text, today.year).by_order)]
    orders = [order for order in _ORDERS if unsure and all(order in each for each in unsure)]
    giving = [order for order in orders if max(each[order] for each in unsure) in days]
    return giving[0] if len(giving) == 1 else None


def epoch_seconds(text: str) -> int | None:
    """The seconds of a Unix time, which may be written in smaller units."""
    return int(text[: 10 if len(text) % 3 == 1 else 9]) if _EPOCH.fullmatch(text) else None


def _decide(
    unsure: dict[str, dict[DateOrder, int]], witnesses: Iterable[dict[DateOrder, int]]
) -> DateOrder:
    orders = _orders_that_fit(unsure)
    if "ymd" in orders and len(orders) > 1 and not _may_start_with_year(unsure, orders[0]):
        orders.remove("ymd")
    doubtful = [text for text, days in unsure.items() if len({days[o] for o in orders}) > 1]
    if not doubtful:
        return orders[0]
    heard = [days for days in witnesses if days]
    agreed = [order for order in orders if all(order in days for days in heard)]
    if len(agreed) == 1:
        return agreed[0]
    raise BadValue(
        doubtful[0],
        "is an ambiguous date, and no other row settles the order of day and month; "
        f"set date_order (--date-order) to {' or '.join(orders)}",
    )


def _orders_that_fit(unsure: dict[str, dict[DateOrder, int]]) -> list[DateOrder]:
    orders, decisive = list(_ORDERS), ""
    for text, days in unsure.items():
        fitting = [order for order in orders if order in days]
        if not fitting:
            raise BadValue(text, f"has day and month in another order than {quoted(decisive)}")
        if fitting != orders:
            orders, decisive = fitting, text
    return orders


def _may_start_with_year(unsure: dict[str, dict[DateOrder, int]], rival: DateOrder) -> bool:
    """Whether dates such as 15/01/24 lie as close together read year first as year last."""
    year_first, year_last = ([days[o] for days in unsure.values()] for o in ("ymd", rival))
    if len(unsure) == 1:
        return not re.search("[/.]", next(iter(unsure)))
    return max(year_first) - min(year_first) <= max(year_last) - min(year_last)


@lru_cache(maxsize=32_768)
def _spelling(text: str, this_year: int) -> DateMeanings:
    if not 5 <= len(text) <= 60:
        return _NO_DATE
    text = _FILLER.sub("", CLOCK.sub("", plain(text))).strip(" ,")
    if len(text) == len("20240118.0") and text[:8].isdigit():  # as pandas saves such a column
        text = text.removesuffix(".0")
    if serial := _SERIAL.fullmatch(text):
        return DateMeanings(int(serial[1]) - _SERIAL_OF_1970, {})
    if text.isascii() and text.isdigit():
        return _digits(text, this_year)
    match = _THREE_PARTS.fullmatch(text)
    return _parts(*match.groups(), this_year=this_year) if match else _NO_DATE


def _digits(text: str, this_year: int) -> DateMeanings:
    if len(text) == 8 and (day := _day(text[:4], text[4:6], text[6:], this_year)) is not None:
        return DateMeanings(day, {})
    if len(text) in (6, 8):
        return _parts(text[:2], text[2:4], text[4:], this_year=this_year)
    if (seconds := epoch_seconds(text)) is not None:
        return DateMeanings(seconds // 86_400, {})
    return _NO_DATE


def _parts(first: str, second: str, third: str, *, this_year: int) -> DateMeanings:
    if len(first) == 4 and first.isdigit():
        return DateMeanings(_day(first, second, third, this_year), {})
    if first.isalpha():
        return DateMeanings(_day(third, first, second, this_year), {})
    if second.isalpha():
        return DateMeanings(_day(third, second, first, this_year), {})
    days = (
        _day(third, second, first, this_year),
        _day(third, first, second, this_year),
        _day(first, second, third, this_year),
    )
    return DateMeanings(
        None, {o: day for o, day in zip(_ORDERS, days, strict=True) if day is not None}
    )


def _day(year: str, month: str, day: str, this_year: int) -> int | None:
    try:
        number = int(year)
        if len(year) == 2:
            latest = this_year + _YEARS_AHEAD
            number = latest - (latest - number) % 100
        value = date(number, MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return None
    return to_day(value) if FIRST_YEAR <= number <= LAST_YEAR and len(day) <= 2 else None
