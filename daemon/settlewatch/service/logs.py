"""One line an event on standard error, as text or JSON."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from settlewatch.errors import SettlewatchError
from settlewatch.settings.service import LogSettings
from settlewatch.wording import one_line

_EXTRAS = ("source", "market")


class _Lines(logging.Handler):
    """Writes to whatever standard error is at the time, since a progress bar replaces it."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def emit(self, record: logging.LogRecord) -> None:
        try:
            sys.stderr.write(f"{self.format(record)}\n")
        except Exception:
            self.handleError(record)

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": getattr(record, "event", record.name),
            "message": record.getMessage(),
            **{name: getattr(record, name) for name in _EXTRAS if hasattr(record, name)},
        }
        if record.exc_info:
            fields["traceback"] = logging.Formatter().formatException(record.exc_info)
        if self._as_json:
            return json.dumps(fields)
        text = "{time} {level} {event}: {message} ".format(**fields) + fields.get("traceback", "")
        return one_line(text).rstrip()


def configure_logs(settings: LogSettings) -> None:
    # Other libraries log only errors: below that, some print URLs, which can hold secrets.
    root = logging.getLogger()
    root.handlers = [_Lines(settings.format == "json")]
    root.setLevel(logging.ERROR)
    logging.getLogger("settlewatch").setLevel(settings.level.upper())
    logging.captureWarnings(True)


class FailureLog:
    """A repeated step's failure: true while it lasts, and logged as it begins, changes and ends."""

    def __init__(self, log: logging.Logger, event: str, step: str) -> None:
        self._log, self._event, self._step = log, event, step
        self._cause: str | None = None

    def __bool__(self) -> bool:
        return self._cause is not None

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Run the step, and record any error of it instead of raising it."""
        try:
            yield
        except Exception as error:
            cause, is_bug = str(error) or repr(error), not isinstance(error, SettlewatchError)
            if cause != self._cause:
                extra = {"event": f"{self._event}_failed"}
                self._log.error("%s failed: %s", self._step, cause, extra=extra, exc_info=is_bug)
            self._cause = cause
        else:
            if self:
                extra = {"event": f"{self._event}_recovered"}
                self._log.info("%s works again", self._step, extra=extra)
            self._cause = None
