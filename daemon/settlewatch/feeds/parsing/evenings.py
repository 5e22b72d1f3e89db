"""The trade date of a time after noon, which may mark the start of the next day's session."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from settlewatch.days import to_date
from settlewatch.feeds.parsing.bad_values import BadValue
from settlewatch.feeds.parsing.cells import NOON
from settlewatch.feeds.parsing.dates import CLOCK, epoch_seconds, plain
from settlewatch.settings.feeds import Evening

_FRIDAY, _SATURDAY, _SUNDAY = 4, 5, 6
_HOUR, _DAY = 3_600, 86_400
# Chicago's session is the first to open on the evening before its trade date.
_FIRST_OPENING = 17 * _HOUR
_MIDNIGHT_IN_INDIA = 18 * _HOUR + 1_800


class _Time(NamedTuple):
    """A time of day in seconds, and the offset of its zone from UTC if that is known."""

    seconds: int
    offset: int | None

    def may_start_a_day(self) -> bool:
        """Whether it can be a session's opening, or a midnight that is shown in another zone."""
        if self.offset is None:
            return self.seconds % _HOUR == 0 and self.seconds >= _FIRST_OPENING
        utc = (self.seconds - self.offset) % _DAY
        if utc % _HOUR and utc != _MIDNIGHT_IN_INDIA:
            return False
        return self.offset == 0 or utc == 0 or self.seconds >= _FIRST_OPENING


def trade_days(
    texts: Sequence[str], days: list[int], evening: Evening | None, named_days: Container[int]
) -> list[int]:
    """Move to the next day each time after noon that marks the start of that day's session.

    `days` are the dates as written, and `named_days` are those in the file's name.
    """
    # Few dates have a time, and a look for its colon is quicker than a parse.
    timed = (text for text in texts if ":" in text or text.isdigit())
    times = {text: time for text in timed if (time := _time_after_noon(text))}
    if not times:
        return days
    late = {text: day for text, day in zip(texts, days, strict=True) if text in times}
    if (evening or _decide(late, times, named_days)) == "same_day":
        return days
    return [day + (text in late) for text, day in zip(texts, days, strict=True)]


def _time_after_noon(text: str) -> _Time | None:
    if (epoch := epoch_seconds(text)) is not None:
        return _Time(epoch % _DAY, 0) if epoch % _DAY > NOON * _HOUR else None
    clock = ":" in text and CLOCK.search(plain(text))
    if not clock:
        return None
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % NOON + NOON * (clock["half"] == "pm")
    seconds = hour * _HOUR + int(clock["minute"]) * 60 + int(clock["second"] or 0)
    return _Time(seconds, _offset(clock["zone"], clock["offset"])) if hour >= NOON else None


def _offset(zone: str | None, offset: str | None) -> int | None:
    if not offset:
        return 0 if zone in ("z", "utc", "gmt") else None
    digits = offset[1:].replace(":", "").ljust(4, "0")
    return (int(digits[:2]) * _HOUR + int(digits[2:]) * 60) * (-1 if offset[0] == "-" else 1)


def _decide(late: dict[str, int], times: dict[str, _Time], named_days: Container[int]) -> Evening:
    """Sessions open from Sunday to Thursday, and close from Monday to Friday."""
    weekdays = {to_date(day).weekday() for day in late.values()}
    opens = _SUNDAY in weekdays and not weekdays & {_FRIDAY, _SATURDAY}
    closes = _FRIDAY in weekdays and _SUNDAY not in weekdays
    first = next(iter(late))
    is_written = epoch_seconds(first) is None
    if opens and not is_written:
        return "next_day"
    is_plain_time = is_written and not all(time.may_start_a_day() for time in times.values())
    if not opens and (closes or is_plain_time or max(late.values()) in named_days):
        return "same_day"
    raise BadValue(
        first,
        "may mark the start of the next day's session; "
        "set evening (--evening) to next_day or same_day",
    )
