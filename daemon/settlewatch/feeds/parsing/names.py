"""Market names: made tidy, and found in the name of a file or sheet."""

import re
import unicodedata

from settlewatch.feeds.limits import MAX_NAME_LENGTH
from settlewatch.feeds.parsing.bad_values import BadValue
from settlewatch.feeds.parsing.contracts import ContractMonth, parse_ticker
from settlewatch.feeds.parsing.dates import is_date, looks_like_date

# Invisible marks go, and full-width forms become their ASCII twins.
_TIDY: dict[int, int | None] = dict.fromkeys(map(ord, "\0\u200b\u200e\u200f\ufeff"))
_TIDY |= {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_EXTENSIONS = re.compile(
    r"(?:\.(?:csv|tsv|txt|dat|xls[xm]?|parquet|pq|(?:nd)?jsonl?|gz|zip))+$", re.I
)
_DATE = re.compile(
    r"(?<!\d)(\d{4}[-_.]\d\d[-_.]\d\d|\d\d[-_.]\d\d[-_.]\d{4}|\d{8}|\d\d[a-z]{3}\d{4}"
    r"|(?<![a-z])(?:\d\d[- ]?[a-z]{3}[- ]?(?:\d\d){1,2}|2[1-9][01]\d[0-3]\d))"
    # A time of day may follow, unless it could be a contract such as 202503.
    r"(?:[-_ t]?(?!20[2-9]\d(?:0\d|1[0-2])?(?!\d))"
    r"(?:[01]\d|2[0-3])(?:[-_.:h]?[0-5]\d){1,2}z?)?(?!\d)",
    re.I,
)
_DOWNLOAD_WORDS = re.compile(
    r" ?\(\d+\)$| - copy$|(?:[-_ ]futures)?[-_ ](?:historical[-_ ]data|price[-_ ]history)"
    r"|[-_ ](?:prelim(?:inary)?|final)(?![a-z])",
    re.IGNORECASE,
)
_SPLIT_TICKER = re.compile(r"[A-Z0-9]+[-_ ](?:[A-Z]\d\d+|\d{4}[A-Z])")
_PLAIN_SHEET = re.compile(r"(?:sheet|tabelle|feuil|hoja|planilha|foglio|blad|data)? ?\d*", re.I)


def market_name(text: str) -> str:
    plain = text.isascii() and text.isprintable()
    name = " ".join(
        (text if plain else unicodedata.normalize("NFC", text.translate(_TIDY))).split()
    )
    if not name:
        raise BadValue(text, "is empty")
    if len(name) > MAX_NAME_LENGTH:
        raise BadValue(text, f"is longer than {MAX_NAME_LENGTH} characters")
    if not name.isprintable() and any(unicodedata.category(c) in ("Cc", "Cs") for c in name):
        raise BadValue(text, "has a control character")
    return name


def name_of_file(file: str, sheet: str = "") -> str:
    """The name without what changes from one download of the same series to the next."""
    if not _PLAIN_SHEET.fullmatch(sheet):
        return sheet
    stem = _EXTENSIONS.sub("", file)
    undated = _DATE.sub(lambda match: "" if _date_in(match) else match[0], stem)
    return _DOWNLOAD_WORDS.sub("", undated).strip(" _-.") or stem


def dates_in(file: str) -> list[str]:
    return list(filter(None, map(_date_in, _DATE.finditer(file))))


def ticker_in(name: str) -> ContractMonth | None:
    """The one contract that a name such as `CME-CLF1984` or `ngz25_daily` spells."""
    words = {found for word in re.split(r"[-_ .]", name) if (found := parse_ticker(word))}
    if len(words) == 1:
        found = words.pop()
        return found._replace(root=found.root.upper())
    # CL_Z24 is a contract, but CL_jan24 may be a month of prices and CL_v2 a version.
    return parse_ticker(name) if _SPLIT_TICKER.fullmatch(name) else None


def _date_in(match: re.Match[str]) -> str:
    text = match[1].replace("_", "-")
    return text if is_date(text) and (len(text) == 6 or looks_like_date(text)) else ""
