"""Dates in any usual spelling. The whole column decides whether day or month comes first."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from settlewatch.days import to_date, to_day
from settlewatch.feeds.parsing.bad_values import BadValue, quoted
from settlewatch.feeds.parsing.cells import NOON
from settlewatch.settings.feeds import DateOrder, Evening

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

_CLOCK = re.compile(
    r"(?:t|,? +)(\d\d?):\d\d(?::\d\d(?:[.,]\d+)?)? ?([ap]m)? ?(?:[a-z]{1,4})? ?(?:[+-][\d:]{2,5})?$"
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
_FRIDAY, _SATURDAY, _SUNDAY = 4, 5, 6
_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")

# A two-digit year is the latest such year that is no further ahead than this.
_YEARS_AHEAD = 20


class Spelling(NamedTuple):
    """What a text can mean: one day for certain, or one for each order that gives a real date."""

    certain: int | None
    by_order: dict[DateOrder, int]


_NO_DATE = Spelling(None, {})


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
    """Days since 1970. `witnesses` are the file's other dates, heard if these leave doubt."""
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


def order_giving(texts: Sequence[str], dates: Iterable[str], today: date) -> DateOrder | None:
    """The one order in which the latest of the texts is among these dates, and all are dates."""
    days = {_spelling(text, today.year).certain for text in dates} - {None}
    if not days:
        return None
    unsure = [by_order for text in texts if (by_order := _spelling(text, today.year).by_order)]
    orders = [order for order in _ORDERS if unsure and all(order in each for each in unsure)]
    giving = [order for order in orders if max(each[order] for each in unsure) in days]
    return giving[0] if len(giving) == 1 else None


def trade_days(texts: Sequence[str], days: list[int], evening: Evening | None) -> list[int]:
    """Move to the next day each time after noon that marks the start of that day's session."""
    late = {text: day for text, day in zip(texts, days, strict=True) if _is_after_noon(text)}
    if not late or (evening or _decide_evening(late)) == "same_day":
        return days
    return [day + (text in late) for text, day in zip(texts, days, strict=True)]


def _is_after_noon(text: str) -> bool:
    if _EPOCH.fullmatch(text):
        return _seconds(text) % 86_400 > NOON * 3_600
    clock = ":" in text and _CLOCK.search(plain(text))
    return bool(clock and (clock[2] == "pm" or (not clock[2] and int(clock[1]) >= NOON)))


def _decide_evening(late: dict[str, int]) -> Evening:
    """Sessions open from Sunday to Thursday, and close from Monday to Friday."""
    weekdays = {to_date(day).weekday() for day in late.values()}
    opens = _SUNDAY in weekdays and not weekdays & {_FRIDAY, _SATURDAY}
    closes = _FRIDAY in weekdays and _SUNDAY not in weekdays
    first = next(iter(late))
    # A written date stands unless the weekdays speak against it. A Unix time has none.
    if _EPOCH.fullmatch(first):
        if opens or closes:
            return "next_day" if opens else "same_day"
    elif not opens:
        return "same_day"
    raise BadValue(
        first,
        "may mark the start of the next day's session; "
        "set evening (--evening) to next_day or same_day",
    )


def _seconds(epoch: str) -> int:
    return int(epoch[: 10 if len(epoch) % 3 == 1 else 9])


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
    """Most dates such as 15/01/24 also fit year first, but then they scatter over decades."""
    year_first, year_last = ([days[o] for days in unsure.values()] for o in ("ymd", rival))
    if len(unsure) == 1:
        return not re.search("[/.]", next(iter(unsure)))
    return max(year_first) - min(year_first) <= max(year_last) - min(year_last)


@lru_cache(maxsize=32_768)
def _spelling(text: str, this_year: int) -> Spelling:
    if not 5 <= len(text) <= 60:
        return _NO_DATE
    text = _FILLER.sub("", _CLOCK.sub("", plain(text))).strip(" ,")
    if serial := _SERIAL.fullmatch(text):
        return Spelling(int(serial[1]) - _SERIAL_OF_1970, {})
    if text.isascii() and text.isdigit():
        return _digits(text, this_year)
    match = _THREE_PARTS.fullmatch(text)
    return _parts(*match.groups(), this_year=this_year) if match else _NO_DATE


def _digits(text: str, this_year: int) -> Spelling:
    if len(text) == 8 and (day := _day(text[:4], text[4:6], text[6:], this_year)) is not None:
        return Spelling(day, {})
    if len(text) in (6, 8):
        return _parts(text[:2], text[2:4], text[4:], this_year=this_year)
    if _EPOCH.fullmatch(text):
        return Spelling(_seconds(text) // 86_400, {})
    return _NO_DATE


def _parts(first: str, second: str, third: str, *, this_year: int) -> Spelling:
    if len(first) == 4 and first.isdigit():
        return Spelling(_day(first, second, third, this_year), {})
    if first.isalpha():
        return Spelling(_day(third, first, second, this_year), {})
    if second.isalpha():
        return Spelling(_day(third, second, first, this_year), {})
    days = (
        _day(third, second, first, this_year),
        _day(third, first, second, this_year),
        _day(first, second, third, this_year),
    )
    return Spelling(None, {o: day for o, day in zip(_ORDERS, days, strict=True) if day is not None})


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
