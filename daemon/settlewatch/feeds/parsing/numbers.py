"""The spellings of one number, the same for a cell of a file and for a typed price."""

import re
import unicodedata
from functools import lru_cache

from settlewatch.errors import InvalidInput
from settlewatch.feeds.limits import MAX_NUMBER
from settlewatch.feeds.parsing.bad_values import BadValue, quoted
from settlewatch.settings.feeds import DecimalMark, Fraction
from settlewatch.wording import price_text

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
    return bool(meanings_of(text) or _TICKS.fullmatch(_unsigned(text)[1]))


def are_near(text: str, other: str) -> bool:
    """Whether both can be numbers, different ones within a twentieth of each other."""
    ones, others = meanings_of(text), meanings_of(other)
    return any(
        0 < abs(ones[m] - others[m]) < abs(ones[m]) / 20 for m in ones.keys() & others.keys()
    )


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
    rest = 0.5 if extra == "+" else meanings_of(f"0{extra}")["point"]
    return sign * (int(whole) + (ticks + _EIGHTHS[third] / 8 + rest) / parts)


def why_unread(text: str, mark: DecimalMark | None) -> str:
    if _TICKS.fullmatch(_unsigned(text)[1]):
        return "looks like a fractional quote; set the market's fraction to 8ths, 32nds or 64ths"
    meanings = meanings_of(text)
    if mark and meanings and mark not in meanings:
        return f"is not a number with the decimal {mark} that decimal (--decimal) gives"
    return "is too large" if meanings else "is not a number"


def parse_price(typed: str, fraction: Fraction | None = None) -> float:
    """Read one price that a person typed, in any spelling that a file may have.

    `fraction` is the market's setting, for quotes such as 117'205. A lone point is a decimal
    point, as on the page. What is no price, or could be two, raises InvalidInput.
    """
    text = typed.strip()
    if not text:
        raise InvalidInput("type the right price first")
    try:
        if fraction and (ticks := parse_ticks(text, fraction)) is not None:
            return ticks
    except BadValue as bad:
        raise InvalidInput(str(bad)) from None
    by_mark = meanings_of(text)
    if not by_mark:
        raise InvalidInput(f"{quoted(text)} {why_unread(text, None)}: type a price such as 1234.5")
    if len(set(by_mark.values())) > 1 and "," in text:
        either = " or ".join(price_text(value) for value in by_mark.values())
        raise InvalidInput(f"{text} can be read in two ways: type {either}")
    price = next(iter(by_mark.values()))
    if abs(price) > MAX_NUMBER:
        raise InvalidInput(f"{quoted(text)} is too large for a price")
    return price


def shows_swiss_groups(text: str) -> bool:
    """Whether an apostrophe must group thousands here. Alone, 1'234 may be a price in 32nds."""
    return bool(_SWISS.search(text.replace("’", "'")))


def proven_mark(text: str) -> DecimalMark | None:
    """The decimal mark, if the text is a number under only one of the two."""
    meanings = meanings_of(text)
    return next(iter(meanings)) if len(meanings) == 1 else None


def meanings_of(text: str, swiss: bool = False) -> dict[DecimalMark, float]:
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
