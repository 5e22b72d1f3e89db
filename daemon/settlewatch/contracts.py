"""Contracts as integers that sort by delivery: YYYYMM00 is a month, YYYYMMDD a day.

Week n of a month is YYYYMM(40 + n), so that it collides with neither.
"""

import re
from datetime import date

from settlewatch.errors import InvalidInput

NO_CONTRACT = 0
WEEK_BASE = 40

_LABEL = re.compile(r"(\d{4})-(\d{2})(?:-(\d{2})|-W([1-5]))?", re.IGNORECASE)


def contract_label(code: int) -> str | None:
    """`2024-12`, `2024-12-02` or `2024-12-W2`; None for a price with no contract."""
    if code == NO_CONTRACT:
        return None
    month = f"{code // 10_000:04d}-{code // 100 % 100:02d}"
    part = code % 100
    if part > WEEK_BASE:
        return f"{month}-W{part - WEEK_BASE}"
    return f"{month}-{part:02d}" if part else month


def contract_code(label: str) -> int:
    """The inverse of `contract_label`."""
    problem = InvalidInput(f"{label!r} is not a contract: write 2024-12, 2024-12-02 or 2024-12-W2")
    match = _LABEL.fullmatch(label.strip())
    if not match:
        raise problem
    year, month, day, week = (int(part or 0) for part in match.groups())
    try:
        date(year, month, day or 1)
    except ValueError:
        raise problem from None
    return year * 10_000 + month * 100 + (WEEK_BASE + week if week else day)


def series_name(market: str, follows: int) -> str:
    """`NG 2027-03`, or `NG` where no one contract is meant."""
    return market if follows <= 0 else f"{market} {contract_label(follows)}"
