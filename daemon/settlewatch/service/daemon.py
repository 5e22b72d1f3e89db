"""The long-running process: the scheduler, the HTTP server and the signals."""

import logging
import queue
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from datetime import UTC
from pathlib import Path

import uvicorn
from apscheduler.schedulers.background import BackgroundScheduler

from settlewatch.errors import SettingsError, SettlewatchError
from settlewatch.monitor.assess import Progress
from settlewatch.monitor.desk import Desk
from settlewatch.monitor.validation import load_checked_settings
from settlewatch.service.app import create_app
from settlewatch.service.logs import configure_logs
from settlewatch.service.once import already_running
from settlewatch.service.runner import Runner
from settlewatch.service.schedule import CronTrigger
from settlewatch.settings.schema import Settings
from settlewatch.settings.values import split_address
from settlewatch.store.migrate import open_store

log = logging.getLogger(__name__)

_RETRY_SECONDS = 5


def serve(
    settings: Settings,
    path: Path | None,
    listen: str | None,
    progress: Progress,
    announce: Callable[[Desk, str], None] = lambda desk, url: None,
) -> None:
    """Run until SIGTERM or SIGINT. `announce` is given the address once it is being served."""
    signals = _catch_signals()
    with ExitStack() as cleanup:
        store = cleanup.enter_context(closing(open_store(settings.database)))
        runner = cleanup.enter_context(closing(Runner(Desk(settings, store), progress)))
        if store.is_sqlite and not runner.leadership.acquire():
            raise already_running(store)
        url = cleanup.enter_context(_serving(runner, listen or settings.listen))
        log.info("Serving on %s", url, extra={"event": "started"})
        announce(runner.desk, url)
        scheduler = cleanup.enter_context(_scheduling(runner))
        while signals.get() == signal.SIGHUP:
            _reload(runner, scheduler, path)
        log.info("Stopping once the current step is done", extra={"event": "stopping"})


def _catch_signals() -> "queue.SimpleQueue[int]":
    # SimpleQueue is the one channel that is safe to use inside a signal handler.
    received: queue.SimpleQueue[int] = queue.SimpleQueue()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda number, _: received.put(number))
    return received


@contextmanager
def _serving(runner: Runner, address: str) -> Iterator[str]:
    host, port = split_address(address)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise SettlewatchError(f"cannot listen on {address}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        create_app(runner), log_config=None, access_log=False, timeout_graceful_shutdown=10
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="http")
    shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://{f'[{shown}]' if ':' in shown else shown}:{listener.getsockname()[1]}"
    thread.start()
    try:
        yield url
    finally:
        server.should_exit = True
        thread.join()


@contextmanager
def _scheduling(runner: Runner) -> Iterator[BackgroundScheduler]:
    # However late a run is it still happens, and once for all that were missed.
    rules = {"misfire_grace_time": None, "coalesce": True, "max_instances": 1}
    scheduler = BackgroundScheduler(timezone=UTC, job_defaults=rules)
    _schedule_cycles(runner, scheduler)
    scheduler.add_job(runner.retry, "interval", seconds=_RETRY_SECONDS)
    scheduler.start()
    try:
        yield scheduler
    finally:
        runner.stopping.set()
        scheduler.shutdown()


def _schedule_cycles(runner: Runner, scheduler: BackgroundScheduler) -> None:
    """The first runs at once, which catches up on any downtime."""
    settings = runner.desk.settings
    trigger = CronTrigger(settings.schedule, settings.zone)
    scheduler.add_job(runner.tick, trigger, id="cycle", replace_existing=True)
    scheduler.add_job(runner.tick)


def _reload(runner: Runner, scheduler: BackgroundScheduler, path: Path | None) -> None:
    old = runner.desk.settings
    try:
        settings = load_checked_settings(path)
        for key in ("database", "listen"):
            if getattr(settings, key) != getattr(old, key):
                raise SettingsError(f"{path}: {key}: changing it takes a restart")
    except SettingsError as error:
        log.error("Keeping the old settings: %s", error, extra={"event": "reload_refused"})
        return
    runner.desk = replace(runner.desk, settings=settings)
    configure_logs(settings.log)
    _schedule_cycles(runner, scheduler)
    log.info("Reloaded the settings", extra={"event": "reloaded"})
