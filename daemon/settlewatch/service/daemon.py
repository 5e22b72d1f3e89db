"""The long-running process: the cycles, the HTTP server and the signals."""

import logging
import os
import queue
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from ipaddress import ip_address
from pathlib import Path

import uvicorn

from settlewatch.context import Context
from settlewatch.errors import SettingsError, SettlewatchError
from settlewatch.progress import Progress
from settlewatch.service.app import create_app
from settlewatch.service.cycles import Cycles
from settlewatch.service.logs import configure_logs
from settlewatch.service.once import already_running
from settlewatch.service.runner import Runner
from settlewatch.service.systemd import notify
from settlewatch.service.validation import load_checked_settings
from settlewatch.settings.schema import Settings
from settlewatch.settings.values import split_address
from settlewatch.store.migrate import open_store

log = logging.getLogger(__name__)

_WATCHDOG_SECONDS = 5
_STOP_SECONDS = 5


def serve(
    settings: Settings,
    path: Path | None,
    listen: str | None,
    progress: Progress,
    announce: Callable[[Context, str], None] = lambda context, url: None,
) -> None:
    """Run until SIGTERM or SIGINT. `announce` is given the address once it is being served."""
    try:
        _serve(settings, path, listen, progress, announce)
    except SettlewatchError as error:
        # As an event, since whatever collects the log must not drop the one line that says why.
        log.error("Cannot start: %s", error, extra={"event": "start_failed"})
        raise SystemExit(1) from None


def _serve(
    settings: Settings,
    path: Path | None,
    listen: str | None,
    progress: Progress,
    announce: Callable[[Context, str], None],
) -> None:
    # SimpleQueue is the one channel that is safe to use inside a signal handler.
    signals: queue.SimpleQueue[int] = queue.SimpleQueue()
    _catch(signals, signal.SIGHUP)
    deadline = threading.Timer(_STOP_SECONDS, _abandon)
    with ExitStack() as cleanup:
        cleanup.callback(deadline.cancel)
        # Opening can wait long for a lock, so until it is done SIGTERM simply ends the process.
        store = cleanup.enter_context(closing(open_store(settings.database)))
        runner = cleanup.enter_context(closing(Runner(Context(settings, store), progress)))
        if store.is_sqlite and not runner.leadership.acquire():
            raise already_running(store)
        _catch(signals, signal.SIGTERM, signal.SIGINT)
        url = cleanup.enter_context(serving(runner, listen or settings.listen))
        log.info("Serving on %s", url, extra={"event": "started"})
        announce(runner.context, url)
        cycles = cleanup.enter_context(closing(Cycles(runner)))
        cleanup.callback(deadline.start)
        notify("READY=1")
        while _next_signal(signals, runner) == signal.SIGHUP:
            if reload_settings(runner, path):
                cycles.reschedule()
        notify("STOPPING=1")
        log.info("Stopping once the current step is done", extra={"event": "stopping"})


def _catch(signals: "queue.SimpleQueue[int]", *numbers: int) -> None:
    for number in numbers:
        signal.signal(number, lambda number, _: signals.put(number))


def _next_signal(signals: "queue.SimpleQueue[int]", runner: Runner) -> int:
    while True:
        if runner.liveness_fault() is None:
            notify("WATCHDOG=1")
        with suppress(queue.Empty):
            return signals.get(timeout=_WATCHDOG_SECONDS)


def _abandon() -> None:
    """End the process at once, which is safe. A thread that waits cannot be interrupted."""
    log.warning("Leaving a slow step to the next start", extra={"event": "step_abandoned"})
    os._exit(0)


@contextmanager
def serving(runner: Runner, address: str) -> Iterator[str]:
    """Serve HTTP on a thread of its own, and give the URL."""
    host, port = split_address(address)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        advice = "choose another address with --listen"
        raise SettlewatchError(f"cannot listen on {address}: {error.strerror}; {advice}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = uvicorn.Server(uvicorn.Config(create_app(runner), log_config=None, access_log=False))
    thread = threading.Thread(target=server.run, args=([listener],), name="http")
    shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    runner.url = f"http://{f'[{shown}]' if ':' in shown else shown}:{listener.getsockname()[1]}"
    runner.is_on_loopback = ip_address(listener.getsockname()[0]).is_loopback
    thread.start()
    try:
        yield runner.url
    finally:
        server.should_exit = True
        thread.join()


def reload_settings(runner: Runner, path: Path | None) -> bool:
    """Read the settings again, and tell whether they were taken."""
    old = runner.context.settings
    try:
        settings = load_checked_settings(path)
        for key in ("database", "listen"):
            if getattr(settings, key) != getattr(old, key):
                raise SettingsError(f"{path}: {key}: changing it takes a restart")
    except Exception as error:
        extra, is_bug = {"event": "reload_refused"}, not isinstance(error, SettlewatchError)
        log.error("Keeping the old settings: %s", error, extra=extra, exc_info=is_bug)
        runner.is_reload_refused = True
        return False
    # A new context has to load the recent prices again.
    if settings.model_dump() != old.model_dump():
        runner.context = replace(runner.context, settings=settings)
    runner.is_reload_refused = False
    configure_logs(settings.log)
    log.info("Reloaded the settings", extra={"event": "reloaded"})
    return True
