"""What a test of an arriving delivery hands back."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from settlewatch.columns import Flags
from settlewatch.store.deliveries import HELD, State
from settlewatch.wording import first_few

Kind = Literal[
    "unit", "copy", "shifted", "swapped", "dates", "weekend", "expired", "zeros", "product",
    "reverted",
]  # fmt: skip


@dataclass(frozen=True)
class FaultyRows:
    """Some rows of one delivery that are wrong for one reason."""

    kind: Kind
    reason: str
    rows: Flags
    factor: float | None = None
    """By how much a wrong unit is off."""
    state: State = HELD
    """Rows with no news are rejected unasked. Those that may well be right stay in force."""


def named(ids: Iterable[int], names: Mapping[int, str]) -> str:
    """The first few of these markets, for a sentence."""
    return first_few(sorted({names[market] for market in ids}))
