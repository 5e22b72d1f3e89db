"""Trade dates as whole days since 1970-01-01, the form used in arrays and in the store."""

from datetime import date

_EPOCH = date(1970, 1, 1).toordinal()

FIRST_DAY = date.min.toordinal() - _EPOCH
LAST_DAY = date.max.toordinal() - _EPOCH


def to_day(value: date) -> int:
    return value.toordinal() - _EPOCH


def to_date(day: int) -> date:
    return date.fromordinal(int(day) + _EPOCH)
