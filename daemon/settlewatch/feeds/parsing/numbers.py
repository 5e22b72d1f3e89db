"""Numbers in any usual spelling. The whole column decides the decimal mark."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from math import inf, nan

import numpy as np
import polars as pl

from settlewatch.feeds.parsing.cells import BadValue, Column, Floats, cell_text, quoted
from settlewatch.settings.feeds import DecimalMark, Fraction

UNREAD = inf
"""Stands for a cell that is neither a number nor a missing-value mark."""

_MISSING = re.compile(
    r"[-–—.?*]*|n[./]?[ad]\.?|-?nan|nat|null|none|nil|<na>|\\n|missing|no data|holiday|closed"
    r"|#n/a.*|#(?:value|ref|div/0|num|null|name|spill|calc|nv|wert)[!?]?",
    re.IGNORECASE,
)
# A currency sign, or the s that some vendors put after a price once it has settled.
_DRESSING = re.compile(r" ?(?:(?:US|R|C|A|HK)?\$|[€£¥₹₩₺¢]) ?|(?<=\d)s$")
_SIGNED = re.compile(r"\((.+)\)|-(.+)|(.+)-|\+?(.+)", re.DOTALL)
_EXPONENT = re.compile(r"(?:\d+[.,]?\d*|\.\d+)[eE][+-]?\d+", re.ASCII)
_COMMON_FRACTION = re.compile(r"(?:(\d+)[ -])?(\d+)/(2|4|8|16|32|64|128|256)", re.ASCII)
_TICKS = re.compile(r"(\d+)['-](\d{1,3})(\+|\.\d+| [1-7]/[248])?", re.ASCII)
_SWISS = re.compile(r"\d'\d{3}[.,']")
_VULGAR = re.compile("(?<=[0-9])(?=[¼½¾⅛⅜⅝⅞])")
_LOOKALIKES = str.maketrans("−–’′⁄", "--''/")


def _grouped(groups: str, mark: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{groups}]\d{{2}})*(?:[{groups}]\d{{3}})+|\d+"
    return re.compile(rf"(?=.*\d)({whole})?(?:[{mark}](\d*))?", re.ASCII)


_PATTERNS: dict[DecimalMark, re.Pattern[str]] = {
    "point": _grouped(", '", "."),
    "comma": _grouped(". '", ","),
}

# A third digit after 32nds or 64ths is an eighth of one, cut short: 2 is .25 and 7 is .75.
_EIGHTHS = {"": 0, "0": 0, "1": 1, "2": 2, "3": 3, "5": 4, "6": 5, "7": 6, "8": 7}


def is_missing(text: str) -> bool:
    return bool(_MISSING.fullmatch(text))


@lru_cache(maxsize=4096)
def looks_like_number(text: str) -> bool:
    return bool(_meanings(text) or _TICKS.fullmatch(_unsigned(text)[1]))


def are_near(text: str, other: str) -> bool:
    """Whether both can be numbers, different ones within a twentieth of each other."""
    ones, others = _meanings(text), _meanings(other)
    return any(
        0 < abs(ones[m] - others[m]) < abs(ones[m]) / 20 for m in ones.keys() & others.keys()
    )


def parse_numbers(
    cells: pl.Series,
    mark: DecimalMark | None,
    *,
    witnesses: Callable[[], Iterable[str]] = tuple,
    continental: bool = False,
    missing: Sequence[str] = (),
) -> Floats:
    """One number a cell, NaN for a gap and an infinite value for what cannot be read.

    Where the column leaves the mark open, `witnesses` gives the file's other numbers. If they
    do too, 1.234 has a decimal point unless the file is `continental`, and 1,234 is refused.
    """
    if not missing and (values := _cast(cells, mark, continental)) is not None:
        return values
    column = Column.of(cells)
    gaps = {text.casefold() for text in missing}
    texts = [t for t in column.values if not is_missing(t) and t.casefold() not in gaps]
    # Alone, 1'234 may be a price in 32nds.
    swiss = any(_SWISS.search(text.replace("’", "'")) for text in texts)
    meanings = {text: _meanings(text, swiss) for text in texts}
    mark = mark or _decide(meanings, witnesses, continental)
    numbers = {text: by_mark.get(mark, UNREAD) for text, by_mark in meanings.items()}
    values = column.spread((numbers.get(text, nan) for text in column.values), float)
    values[np.isin(values, [_meanings(text).get(mark, nan) for text in missing])] = nan
    return values


def parse_ticks(text: str, fraction: Fraction) -> float | None:
    """A quote such as 117'205 in 32nds or 364'6 in eighths; None if it is not written so."""
    sign, body = _unsigned(text)
    match = _TICKS.fullmatch(body)
    if not match:
        return None
    whole, digits, extra = match.groups("")
    parts = int(fraction[:-3])
    width = 1 if fraction == "8ths" else 2
    ticks, third = int(digits[:width]), digits[width:]
    fits = len(digits) == width or (len(digits) == 3 == width + 1 and not extra)
    if not fits or ticks >= parts or third not in _EIGHTHS:
        raise BadValue(text, f"is not a price in {fraction}")
    rest = 0.5 if extra == "+" else _meanings(f"0{extra}")["point"]
    return sign * (int(whole) + (ticks + _EIGHTHS[third] / 8 + rest) / parts)


def why_unread(text: str, mark: DecimalMark | None) -> str:
    if _TICKS.fullmatch(_unsigned(text)[1]):
        return "looks like a fractional quote; set the market's fraction to 8ths, 32nds or 64ths"
    meanings = _meanings(text)
    if mark and meanings and mark not in meanings:
        return f"is not a number with the decimal {mark} that decimal (--decimal) gives"
    return "is too large" if meanings else "is not a number"


def _cast(cells: pl.Series, mark: DecimalMark | None, continental: bool) -> Floats | None:
    """The quick way, for typed numbers and for plain ones whose first few show the mark."""
    pointed = cells
    if cells.dtype == pl.String:
        first = [cell_text(cell) for cell in cells.head(50).to_list()]
        mark = mark or next(filter(None, map(_proven_mark, first)), None)
        if mark == "comma":
            pointed = cells.str.replace_many({",": ".", ".": "!"})
        elif mark is None and (continental or not any(text.endswith("e0") for text in first)):
            return None
    values = pointed.cast(pl.Float64, strict=False)
    if values.null_count() > cells.null_count():
        others = cells.filter(values.is_null()).unique()
        if not all(is_missing(cell_text(other)) for other in others):
            return None
    return values.to_numpy(writable=True)


def _decide(
    meanings: dict[str, dict[DecimalMark, float]],
    witnesses: Callable[[], Iterable[str]],
    continental: bool,
) -> DecimalMark:
    proofs: dict[DecimalMark, str] = {}
    for text, by_mark in meanings.items():
        if len(by_mark) == 1:
            proofs.setdefault(next(iter(by_mark)), text)
    if len(proofs) > 1:
        first, second = proofs.values()
        raise BadValue(second, f"has another decimal mark than {quoted(first)}")
    doubtful = [text for text, by_mark in meanings.items() if len(set(by_mark.values())) > 1]
    if proofs or not doubtful:
        return next(iter(proofs), "point")
    heard = {mark for text in witnesses() if (mark := _proven_mark(text.rstrip("%KM")))}
    if len(heard) == 1:
        return heard.pop()
    if not heard and not continental and not any("," in text for text in doubtful):
        return "point"
    raise BadValue(
        doubtful[0],
        "is an ambiguous number, and no other shows the decimal mark; "
        "set decimal (--decimal) to point or comma",
    )


def _proven_mark(text: str) -> DecimalMark | None:
    meanings = _meanings(text)
    return next(iter(meanings)) if len(meanings) == 1 else None


def _meanings(text: str, swiss: bool = False) -> dict[DecimalMark, float]:
    """The text's value under each decimal mark that it can have."""
    sign, body = _unsigned(text)
    if _EXPONENT.fullmatch(body):
        return dict.fromkeys(_PATTERNS, sign * float(body.replace(",", ".")))
    if "/" in body and (match := _COMMON_FRACTION.fullmatch(body)):
        whole, above, below = map(int, match.groups("0"))
        return dict.fromkeys(_PATTERNS, sign * (whole + above / below)) if above < below else {}
    if "'" in body and not swiss and not _SWISS.search(body):
        return {}
    return {
        mark: sign * float(f"{re.sub('[^0-9]', '', match[1] or '')}.{match[2] or 0}")
        for mark, pattern in _PATTERNS.items()
        if (match := pattern.fullmatch(body))
    }


def _unsigned(text: str) -> tuple[int, str]:
    if len(text) > 60:
        return 1, ""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _VULGAR.sub(" ", text)).translate(_LOOKALIKES)
    match = _SIGNED.fullmatch(_DRESSING.sub("", text))
    if not match:
        return 1, ""
    return 1 if match[4] else -1, "".join(match.groups("")).strip()
