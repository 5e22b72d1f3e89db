"""Moments as users type them."""

import re
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

from settlewatch.errors import InvalidInput

# In the query of a URL an unescaped plus sign stands for a space.
_LOST_PLUS = re.compile(r"(\d:\d\d[\d:.]*) (\d\d:?\d\d)$")
_YEARS = range(1000, 9000)


def parse_moment(text: str, zone: ZoneInfo) -> datetime:
    """Read an ISO time, which is in `zone` unless it has an offset. A date alone means its end."""
    typed = _LOST_PLUS.sub(r"\1+\2", text.strip().upper()[:100])
    try:
        if len(typed) <= len("2027-01-15"):
            moment = datetime.combine(date.fromisoformat(typed), time.max)
        else:
            moment = datetime.fromisoformat(typed.replace(" UTC", "Z"))
    except ValueError:
        moment = None
    if moment is None or moment.year not in _YEARS:
        raise InvalidInput(
            f"{text[:50]!r} is not a time such as 2027-01-15T18:30 or 2027-01-15T17:30:00Z"
        )
    if moment.tzinfo is not None:
        return moment
    earlier, later = (moment.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    if earlier.utcoffset() != later.utcoffset() and moment.time() != time.max:
        raise InvalidInput(
            f"the clocks in {zone.key} changed around {text.strip()};"
            f" give the offset too, as in {earlier.isoformat()}"
        )
    return later
