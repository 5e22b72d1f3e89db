"""When the next cycle is due, by a cron schedule."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim


def next_run(schedule: str, zone: ZoneInfo, after: datetime) -> datetime:
    # In UTC, since Python compares two local times of one zone by the wall clock.
    runs = (run.astimezone(UTC) for run in CronSim(schedule, after.astimezone(zone)))
    # Started in an hour that the clocks repeat, cronsim gives that hour's first pass.
    return next(run for run in runs if run > after)
