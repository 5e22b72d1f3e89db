"""Which day's list is due."""

from datetime import date, datetime, timedelta

from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.days import to_day
from settlewatch.store import plans
from settlewatch.store.plans import Plan


def due_day(
    context: Context, connection: Connection, current: Plan | None, newest_day: int, once: bool
) -> int:
    """The day whose list should be current. `newest_day` is the store's newest trade date.

    Before the hour of issue, and on days off, the daemon leaves the last list in place.
    """
    today = to_day(context.local_now().date())
    due = today if once else to_day(last_issue_time(context).date())
    if current is None or current.day < due:
        return today
    # A clock that is behind the prices is the one that is wrong.
    if current.day <= today or today < newest_day - 1:
        return current.day
    # The list was issued while the clock was ahead, so the one that it replaced is taken up again.
    return next((day for day in (today, due) if plans.find_plan(connection, day)), today)


def last_issue_time(context: Context) -> datetime:
    """The latest hour of issue on a working day that is not in the future."""
    now, own = context.local_now(), context.settings.plan
    # As instants, since the clocks may skip or repeat the time of issue.
    is_ahead = datetime.combine(now, own.issue_at, now.tzinfo).timestamp() > now.timestamp()
    day: date = now.date() - timedelta(days=is_ahead)
    while not own.is_working_day(day):
        day -= timedelta(days=1)
    return datetime.combine(day, own.issue_at, context.settings.zone)
