"""Contracts as vendors spell them: CLZ24, F (Jan 13), DEC 26, 202412, 0AZ14 D02."""

import re
from collections.abc import Container
from datetime import date
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from settlewatch.contracts import WEEK_BASE
from settlewatch.feeds.parsing.cells import Ints, Mask
from settlewatch.feeds.parsing.dates import FIRST_YEAR, LAST_YEAR, MONTHS, plain

_CODES = "fghjkmnquvxz"
_NAME = "|".join(sorted(MONTHS, key=len, reverse=True))
_ENGLISH = "jan|feb|mar|apr|may|jun|jul|jly|aug|sep|oct|nov|dec"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_SHORT_YEAR = r"(?P<year>\d{4}|\d\d?)"
_CODE = f"(?P<month>[{_CODES}])"
_VENUE = r"(?:\.[a-z]{2,4}| (?:comdty|index|curncy)|\^\d)?"
_CHINA = "(?:shfe?|ine|dce|czce?|zce|cffex|cfe|cfx|gfex?)"
_FLAGS = re.ASCII | re.IGNORECASE

_BARE = [
    re.compile(pattern, _FLAGS)
    for pattern in (
        r"(?P<year>\d{4})(?:[-/. m](?P<month>\d\d?))",
        r"(?P<year>\d{4})(?P<month>\d\d)(?:00|\.0)?",
        r"(?P<month>\d\d?)[-/. ](?P<year>\d{4})",
        r"(?P<month>\d\d?)/(?P<year>\d\d)",
        rf"(?P<month>{_NAME})[-/.,' ]{{0,2}}{_YEAR}",
        rf"{_YEAR}[-/. ]?(?P<month>{_NAME})",
        rf"[{_CODES}] ?\((?P<month>{_NAME}) ?{_YEAR}\)",
        rf"{_CODE}[- ]?{_SHORT_YEAR}",
        rf"(?P<year>\d{{4}})[- ]?{_CODE}",
    )
]
_TICKERS = [
    re.compile(pattern, _FLAGS)
    for pattern in (
        rf"(?P<root>\S.*?)[-_ ]+\(?(?P<month>{_NAME})[-' ]{{0,2}}{_YEAR}\)?",
        r"(?P<root>\S.*?)[_ ](?P<year>\d{4})-(?P<month>\d\d)",
        rf"(?P<root>[a-z0-9&]+)(?P<year>\d\d)(?P<month>{_ENGLISH})fut",
        rf"(?P<root>[a-z0-9]{{1,6}}?)(?P<month>{_ENGLISH}){_YEAR}(?:fut)?",
        rf"(?:[a-z]+[:/]|[/@])?(?P<root>[a-z0-9]{{1,6}})[-_ ]?{_CODE}{_YEAR}{_VENUE}",
        rf"[/@]?(?P<root>[a-z0-9]{{2,4}}|[a-z](?= ))[ /]?{_CODE}(?P<year>\d){_VENUE}",
        rf"(?P<root>[a-z0-9]{{1,6}}?)[-_ ]?(?P<year>(?:19|20)\d\d){_CODE}",
        rf"(?:{_CHINA}\.)?(?P<root>[a-z]{{1,2}})(?P<year>[12]\d)(?P<month>\d\d)(?:\.{_CHINA})?",
    )
]
# Zhengzhou's XY501 and Chicago's CH7, which many names that are no contracts resemble.
_SHORT_TICKERS = [
    re.compile(
        rf"(?:{_CHINA}\.)?(?P<root>[A-Z]{{2}})(?P<year>\d)(?P<month>\d\d)(?:\.{_CHINA})?", _FLAGS
    ),
    re.compile(rf"(?P<root>[A-Z])(?P<month>[{_CODES.upper()}])(?P<year>\d)", re.ASCII),
]
# Symbols that end in a month code: NG2 is the second gas contract, not N of February.
_TWO_LETTER_SYMBOLS = frozenset(
    "AX BZ CF DF DM DU DX EU EX FF FN FV FX GF GX HG HH HU IK JG JN KM LH LN LX NG NH NK NN NQ "  # noqa: SIM905
    "NV NX PN QG QM QZ RX SF SM TF TN TU TZ UK UX VG VX WN XG XM XU YM ZF ZG ZM ZN ZQ".split()
)
# Chicago's corn, soybeans and wheat. Few files have a fourth contract without the first or second.
_GRAINS, _MOST_LONE_PLACE = "CSW", 3
_ANY_YEAR = re.compile(r"(?<!\d)(?:\d\d?|[12]\d{3})(?!\d)")
_PLACE = re.compile(r"(?:(.+)[-_ ])?([cfmqy])\+?(\d\d?)", _FLAGS)
_LEG_MARK = re.compile("[-/:]")
_DAY_OR_WEEK = re.compile(r"(.+?)(?:[-_ ]d(\d\d?)|(?:[-_ ]|(?<=\d))w(?:k|eek)? ?0?([1-5]))", _FLAGS)
_OPTION = re.compile(
    r"(.+?\d)(?:[-_ |]?[cp][-_ ]?[\d.]+|[-_ |][\d.]+ ?(?:[cp]e?|call|put))", _FLAGS
)

# These end in a month code, and are often followed by a number that is no year.
_NOT_TICKERS = re.compile(
    r"(?:[mf]?dax|ibex|aex|omx|wig|atx|asx|stoxx|topix|uk|eu|hk"
    r"|corn|brn|sym|syn|idx|stk|item|week|batch|run)[-_ ]?\d+",
    _FLAGS,
)

# Some contracts are named for the start of a quarter and settle until its end.
_MONTHS_PAST_DELIVERY = 4
_MONTHS_LISTED_AHEAD = 15 * 12
_MONTHS_AHEAD_IF_SHORT = 4 * 12


class ContractMonth(NamedTuple):
    """A contract as its spelling gives it, before the trade date completes a short year.

    `year` is known up to a multiple of `cycle`: 10 for Z4, 100 for Z24 and 0 for Z2024. `part` is
    the day or week as in `settlewatch.contracts`, and `root` is the market's symbol, if any.
    """

    year: int
    cycle: int
    month: int
    part: int = 0
    root: str = ""


NO_MONTH = ContractMonth(0, 0, 0)


@lru_cache(maxsize=32_768)
def parse_contract(text: str) -> ContractMonth | None:
    """The contract that the text spells, with or without its market."""
    if len(text) > 120 or _NOT_TICKERS.fullmatch(text):
        return None
    text, part = " ".join(text.split()), 0
    if match := _DAY_OR_WEEK.fullmatch(text):
        text, part = match[1], int(match[2]) if match[2] else WEEK_BASE + int(match[3])
        if match[2] and not 1 <= part <= 31:
            return None
    for patterns, subject in ((_BARE, plain(text)), (_TICKERS, text)):
        for pattern in patterns:
            if (match := pattern.fullmatch(subject)) and (found := _contract_month(match, part)):
                return found
    return None


def parse_ticker(text: str) -> ContractMonth | None:
    """The contract that the text spells, if it names the market too."""
    spelled = _ANY_YEAR.search(text) and parse_contract(text)
    return spelled if spelled and spelled.root else None


def short_tickers(texts: list[str]) -> dict[str, ContractMonth]:
    """The texts such as XY501 and CH7 that are contracts, as far as the others show.

    MK101 is none beside MK113, which has no month.
    """
    matches = {t: m for t in texts if (len(t) in (3, 5) or "." in t) and (m := _match_short(t))}
    found = {text: _contract_month(match, 0) for text, match in matches.items()}
    numbered = {matches[text]["root"] for text, spelled in found.items() if not spelled}
    plain_months: dict[str, set[str]] = {}
    for text, match in matches.items():
        if len(text) == 3 and text[:2] not in _TWO_LETTER_SYMBOLS:
            plain_months.setdefault(match["root"], set()).add(match["month"])
    return {
        text: spelled
        for text, spelled in found.items()
        if spelled
        and spelled.root not in numbered
        and not (len(text) == 3 and _counts_from_front(text, found, plain_months))
    }


def _counts_from_front(text: str, texts: Container[str], plain_months: dict[str, set[str]]) -> bool:
    """Whether a text such as SF7 is the seventh contract of SF, and not January of S.

    `plain_months` has the month codes with which each root makes no well-known symbol.
    """
    root, month, digit = text[0], text[1], int(text[2])
    has_other_month = bool(plain_months.get(root, set()) - {month})
    if text[:2] not in _TWO_LETTER_SYMBOLS:
        return f"{text[:2]}1" in texts and not has_other_month
    if any(f"{text[:2]}{place}" in texts for place in (1, 2) if place != digit):
        return True
    return not has_other_month and not (root in _GRAINS and digit > _MOST_LONE_PLACE)


def _match_short(text: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.fullmatch(text) for pattern in _SHORT_TICKERS)), None)


def places_among(texts: list[str]) -> set[str]:
    """The texts such as M1 and WTI M2 that count contracts from the front, and are no June."""
    found = {text: match for text in texts if (match := _PLACE.fullmatch(text))}
    firsts = {(m[1] or "", m[2]) for m in found.values() if int(m[3]) == 1}
    places = {text for text, m in found.items() if (m[1] or "", m[2]) in firsts}
    if not places:
        return places
    # Beside another month of the same market, they are months too.
    dated = {each.root for text in set(texts) - places if (each := parse_contract(text))}
    return {text for text in places if (found[text][1] or "") not in dated}


def is_option(text: str) -> bool:
    match = _OPTION.fullmatch(text[:120])
    return bool(match and (parse_ticker(match[1]) or short_tickers([match[1]])))


def is_spread(text: str) -> bool:
    if not _LEG_MARK.search(text):
        return False
    legs = [parse_contract(leg.strip()) for leg in _LEG_MARK.split(text)]
    return all(legs) and len({bool(leg and leg.root) for leg in legs}) == 1


def contract_codes(contract_months: list[ContractMonth], which: Ints, days: Ints) -> Ints:
    """The code of `contract_months[which[i]]`, its year completed from the trade date `days[i]`."""
    table = np.array([spelled[:4] for spelled in contract_months], np.int32).reshape(-1, 4)
    year, cycle, month, part = table.T
    codes: Ints = (year * 10_000 + month * 100 + part).take(which)
    if cycle.any():
        year, cycle, month = year.take(which), cycle.take(which), month.take(which)
        back = np.where(cycle == 10, _MONTHS_PAST_DELIVERY, 50 * 12)
        earliest = (_months(days) - back - month + 12) // 12
        full = earliest + (year - earliest) % np.maximum(cycle, 1)
        codes = codes + np.where(cycle > 0, full - year, 0).astype(np.int32) * 10_000
    return codes


def could_trade(codes: Ints, days: Ints, is_short: Mask) -> Mask:
    """Whether each contract can have been listed on its day. A short ticker must be nearer."""
    ahead = codes // 10_000 * 12 + codes // 100 % 100 - 1 - _months(days)
    furthest = np.where(is_short, _MONTHS_AHEAD_IF_SHORT, _MONTHS_LISTED_AHEAD)
    return np.asarray((ahead >= -_MONTHS_PAST_DELIVERY) & (ahead <= furthest))


def _months(days: Ints) -> Ints:
    first = int(days.min(initial=0))
    span = np.arange(first, days.max(initial=0) + 1).astype("datetime64[D]")
    return (span.astype("datetime64[M]").astype(np.int32) + 1970 * 12).take(days - first)


def _contract_month(match: re.Match[str], part: int) -> ContractMonth | None:
    name, year = match["month"].lower(), int(match["year"])
    month = int(name) if name.isdigit() else MONTHS.get(name) or _CODES.index(name) + 1
    cycle = 10 ** len(match["year"]) if len(match["year"]) < 4 else 0
    if not cycle and not FIRST_YEAR <= year <= LAST_YEAR:
        return None
    try:
        date(2000 + year if cycle else year, month, part if 0 < part < WEEK_BASE else 1)
    except ValueError:
        return None
    root = match.groupdict().get("root", "")
    twice = parse_ticker(root)  # as in CLF25 (Jan 25)
    if twice and (twice.month, twice.year % 100) == (month, year % 100):
        root = twice.root
    return ContractMonth(year, cycle, month, part, root)
