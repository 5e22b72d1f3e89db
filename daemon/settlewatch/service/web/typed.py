"""Prices as people type them."""

import re

from settlewatch.errors import InvalidInput

_PLAIN = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]\d{1,2})?", re.ASCII)
_GROUPED = re.compile(
    r"(?P<whole>[-+]?[1-9]\d{0,2}(?P<mark>[.,' ])\d{3}(?:(?P=mark)\d{3})*)"
    r"(?:(?!(?P=mark))[.,](?P<fraction>\d+))?",
    re.ASCII,
)
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}", re.ASCII)
_LOOKALIKES = str.maketrans("−’\u00a0\u202f", "-'  ")


def read_price(typed: str) -> float:
    """Either decimal mark, with or without grouping. A lone point is decimal, as on the page."""
    text = typed.translate(_LOOKALIKES).strip()
    if not text:
        raise InvalidInput("type the right price first")
    if _AMBIGUOUS.fullmatch(text):
        readings = f"{text.replace(',', '')} or {text.replace(',', '.')}"
        raise InvalidInput(f"{text} can be read in two ways: type {readings}")
    if _PLAIN.fullmatch(text):
        return float(text.replace(",", "."))
    if parts := _GROUPED.fullmatch(text):
        return float(f"{parts['whole'].replace(parts['mark'], '')}.{parts['fraction'] or 0}")
    raise InvalidInput(f"“{text[:40]}” is not a price: type a number such as 1234.5")
