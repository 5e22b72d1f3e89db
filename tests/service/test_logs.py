import json
import logging

import pytest

from settlewatch.errors import StoreError
from settlewatch.service.logs import FailureLog, configure_logs
from settlewatch.settings.service import LogSettings

log = logging.getLogger("settlewatch.test")


@pytest.fixture(autouse=True)
def _logging_as_it_was():
    root, own = logging.getLogger(), logging.getLogger("settlewatch")
    before = root.handlers, root.level, own.level
    yield
    root.handlers = before[0]
    root.setLevel(before[1])
    own.setLevel(before[2])
    logging.captureWarnings(False)


@pytest.mark.parametrize("form", ["text", "json"])
def test_an_event_is_one_line_even_with_a_traceback(capsys, form):
    configure_logs(LogSettings(format=form))
    with FailureLog(log, "cycle", "The cycle").watching():
        raise KeyError("A\nB\x1b[2J")
    log.info("Read %s", "two\nlines\u2028.csv", extra={"event": "prices_read", "source": "inbox"})
    failure, reading = capsys.readouterr().err.splitlines()
    assert "cycle_failed" in failure
    assert "Traceback" in failure
    assert reading.isprintable()
    if form == "json":
        assert json.loads(reading).keys() == {"time", "level", "event", "message", "source"}


def test_a_lasting_fault_is_logged_when_it_begins_changes_and_ends(capsys):
    configure_logs(LogSettings())
    fault, states = FailureLog(log, "cycle", "The cycle"), []
    for cause in ("gone", "gone", "full", None, None):
        with fault.watching():
            if cause:
                raise StoreError(cause)
        states.append(bool(fault))
    assert states == [True, True, True, False, False]
    assert [line.split(" ", 2)[2] for line in capsys.readouterr().err.splitlines()] == [
        "cycle_failed: The cycle failed: gone",
        "cycle_failed: The cycle failed: full",
        "cycle_recovered: The cycle works again",
    ]
