"""What a test of an arriving delivery hands back."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from settlewatch.columns import Flags
from settlewatch.wording import first_few

Kind = Literal[
    "unit", "copy", "shifted", "swapped", "dates", "weekend", "expired", "zeros", "product"
]


@dataclass(frozen=True)
class Fault:
    """Some rows of one delivery that are wrong for one reason."""

    kind: Kind
    reason: str
    rows: Flags
    factor: float | None = None
    """By how much a wrong unit is off."""
    is_certain: bool = False
    """The rows hold no news, so they are rejected without asking anyone."""


def named(ids: Iterable[int], names: Mapping[int, str]) -> str:
    """The first few of these markets, for a sentence."""
    return first_few(sorted({names[market] for market in ids}))
