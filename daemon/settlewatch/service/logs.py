"""One line an event on standard error, as text or JSON."""

import json
import logging
import sys
from datetime import UTC, datetime

from settlewatch.settings.service import LogSettings
from settlewatch.wording import one_line

_EXTRAS = ("source", "market")


class _Lines(logging.Handler):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def emit(self, record: logging.LogRecord) -> None:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": getattr(record, "event", record.name),
            "message": record.getMessage(),
            **{name: getattr(record, name) for name in _EXTRAS if hasattr(record, name)},
        }
        if record.exc_info:
            fields["traceback"] = logging.Formatter().formatException(record.exc_info)
        text = "{time} {level} {event}: {message} ".format(**fields) + fields.get("traceback", "")
        try:
            print(json.dumps(fields) if self._as_json else one_line(text).rstrip(), file=sys.stderr)
        except OSError:
            self.handleError(record)


def configure_logs(settings: LogSettings) -> None:
    # Other libraries log only errors: below that, some print URLs, which can hold secrets.
    root = logging.getLogger()
    root.handlers = [_Lines(settings.format == "json")]
    root.setLevel(logging.ERROR)
    logging.getLogger("settlewatch").setLevel(settings.level.upper())
