"""Numbers and users' text as people read them."""

import math
import unicodedata
from collections.abc import Sequence

UNKNOWN = "n/a"


def figure_text(value: float | None) -> str:
    """A derived figure: three significant digits, or whole units once it is large."""
    if value is None or not math.isfinite(value):
        return UNKNOWN
    if 99.95 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:#.3g}" if value else "0"


def price_text(value: float | None) -> str:
    """A price as delivered, without binary noise, in a form that can be typed back in."""
    if value is None or not math.isfinite(value):
        return UNKNOWN
    text = f"{value:.12g}"
    return f"{value:.16f}".rstrip("0") if "e-" in text and abs(value) > 1e-10 else text


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def first_few(texts: Sequence[str], most: int = 3) -> str:
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def one_line(text: str) -> str:
    """Text that cannot start a line of its own or steer a terminal."""
    if text.isprintable():
        return text
    return "".join(" " if unicodedata.category(c) in ("Cc", "Zl", "Zp") else c for c in text)
