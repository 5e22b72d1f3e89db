"""The processes that run users' functions, so that a hang or a crash costs only one window."""

import atexit
import os
import signal
import subprocess
import sys
import threading
from contextlib import nullcontext, suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, NamedTuple

from settlewatch.risk.arrays import Floats
from settlewatch.risk.differences import most_calls
from settlewatch.risk.forecaster import Forecasts

CORES = os.cpu_count() or 1

_LEAST_SECONDS_TO_LOAD = 60.0
_GRACE_SECONDS = 5.0
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Code(NamedTuple):
    """One version of a user's function, and how long a call of it may take."""

    module: str | None
    """The name to import it by, or None if it is run from its file."""
    file: Path
    name: str
    digest: str
    time_limit: float

    @property
    def seconds_to_load(self) -> float:
        return max(self.time_limit, _LEAST_SECONDS_TO_LOAD)


class Load(NamedTuple):
    """An order to import a function, from the folders that the caller would search."""

    code: Code
    path: list[str]


class Request(NamedTuple):
    """One window for a worker to forecast."""

    code: Code
    window: Floats
    horizon: int
    wants_sensitivity: bool


class WorkerLost(Exception):
    """A call hung or crashed its process. The message says which."""


class CannotLoad(Exception):
    """The function cannot be imported, so it would fail on any window."""


class _Worker:
    """One process, with the functions that it has loaded."""

    def __init__(self) -> None:
        self.loaded: set[Code] = set()
        self.connection, theirs = Pipe()
        # Not multiprocessing's own start: it would run the caller's main script again.
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "settlewatch.risk.worker", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,  # A stray print must not spoil a command's JSON.
                pass_fds=[theirs.fileno()],
                env=_ONE_THREAD | os.environ,
                start_new_session=True,
            )

    def can_run(self, code: Code) -> bool:
        """A module is imported once, so a changed file needs a fresh process."""
        changed = any(old.file == code.file and old.digest != code.digest for old in self.loaded)
        return not changed and self.process.poll() is None

    def load(self, code: Code) -> None:
        try:
            fault = self._exchange(Load(code, sys.path), code.seconds_to_load, calls=1)
        except WorkerLost as lost:
            fault = f"cannot be loaded: it {lost}"
        if fault:
            raise CannotLoad(fault)
        self.loaded.add(code)

    def run(self, request: Request) -> Forecasts:
        if request.code not in self.loaded:
            self.load(request.code)
        calls = most_calls(len(request.window)) if request.wants_sensitivity else 1
        found: Forecasts = self._exchange(request, request.code.time_limit, calls)
        return found

    def stop(self) -> None:
        """End the process, and any that the function started."""
        self.connection.close()
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def _exchange(self, message: Load | Request, limit: float, calls: int) -> Any:
        """The worker times each call itself. The wait here is for code that defeats its timer."""
        try:
            self.connection.send(message)
            if self.connection.poll(limit * calls + _GRACE_SECONDS):
                return self.connection.recv()
        except (EOFError, OSError):
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(_GRACE_SECONDS)
        status = self.process.poll()
        if status is None or status == -signal.SIGALRM:
            raise WorkerLost(f"took longer than {limit:g} s")
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        raise WorkerLost(f"ended its process ({cause})")


class Workers:
    """Processes that start on demand and are kept, since importing a model can take seconds."""

    def __init__(self) -> None:
        self._idle: list[_Worker] = []
        self._lock = threading.Lock()
        # Batches share one a core, which leaves one for a page that needs a single window.
        self._places = threading.Semaphore(CORES + 1)
        self._batch_places = threading.Semaphore(CORES)
        atexit.register(self.stop)

    def run(self, request: Request, *, is_alone: bool) -> Forecasts:
        with nullcontext() if is_alone else self._batch_places, self._places:
            worker = self._take(request.code)
            try:
                found = worker.run(request)
            except BaseException:
                worker.stop()
                raise
            with self._lock:
                self._idle.append(worker)
            return found

    def stop(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().stop()

    def _take(self, code: Code) -> _Worker:
        with self._lock:
            while self._idle:
                worker = self._idle.pop()
                if worker.can_run(code):
                    return worker
                worker.stop()
        return _Worker()
