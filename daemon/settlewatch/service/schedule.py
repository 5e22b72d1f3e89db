"""A trigger that behaves like cron.

APScheduler's own counts weekdays from Monday, and fires twice when the clocks go back.
"""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from apscheduler.triggers.base import BaseTrigger
from cronsim import CronSim


def next_run(schedule: str, zone: ZoneInfo, after: datetime) -> datetime:
    # In UTC, since Python compares two local times of one zone by the wall clock.
    runs = (run.astimezone(UTC) for run in CronSim(schedule, after.astimezone(zone)))
    # Started in an hour that the clocks repeat, cronsim gives that hour's first pass.
    return next(run for run in runs if run > after)


class CronTrigger(BaseTrigger):  # type: ignore[misc]
    def __init__(self, schedule: str, zone: ZoneInfo) -> None:
        self.schedule, self.zone = schedule, zone

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return next_run(self.schedule, self.zone, now)
