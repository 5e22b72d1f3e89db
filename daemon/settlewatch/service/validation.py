"""Load settings with the checks that are too slow for every command."""

from pathlib import Path

from settlewatch.feeds.calendars import check_calendar
from settlewatch.settings.load import load_settings
from settlewatch.settings.schema import Settings


def load_checked_settings(path: Path | None) -> Settings:
    return load_settings(path, check_calendar=check_calendar)
