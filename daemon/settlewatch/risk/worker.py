"""The program of a worker process, which runs users' forecasting functions one window at a time."""

import importlib
import os
import random
import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from settlewatch.errors import InvalidInput
from settlewatch.risk.arrays import Floats, as_floats, require_shape
from settlewatch.risk.differences import with_sensitivity
from settlewatch.risk.forecaster import Forecasts
from settlewatch.risk.workers import Code, Load, Request

_LONGEST_REASON = 300


def serve(connection: Connection) -> None:
    """Answer each `Load` with why it failed, if it did, and each `Request` with `Forecasts`."""
    os.nice(5)  # The page comes first.
    os.set_inheritable(connection.fileno(), False)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    # Nudged windows would repeat each of an optimiser's warnings dozens of times.
    warnings.showwarning = lambda *_, **__: None
    with suppress(EOFError, ConnectionError):
        while True:
            message = connection.recv()
            connection.send(_try_loading(message) if isinstance(message, Load) else _run(message))


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """The signal ends this process even inside compiled code, and even if its parent is gone."""
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _try_loading(load: Load) -> str | None:
    code = load.code
    sys.path[:] = dict.fromkeys([*load.path, *sys.path])
    try:
        with _time_limit(code.seconds_to_load):
            _function(code)
    except (Exception, SystemExit) as error:
        return f"cannot be loaded: {_described(error, code)}"
    return None


def _function(code: Code) -> Callable[[Floats, int], Any]:
    function = getattr(_module(code.module, code.file), code.name, None)
    if not callable(function):
        raise InvalidInput(f"{code.file.name} has no function {code.name}")
    return function  # type: ignore[no-any-return]


@cache
def _module(name: str | None, file: Path) -> ModuleType:
    # Bytecode is dated to the second, so a copy of it could outlive a quick edit.
    sys.dont_write_bytecode = True
    if name is not None:
        return importlib.import_module(name)
    sys.path.append(str(file.parent))
    module = ModuleType(f"_forecaster_{file.stem}_{len(sys.modules)}")
    module.__file__, sys.modules[module.__name__] = str(file), module
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return module


def _run(request: Request) -> Forecasts:
    forecaster, windows = partial(_call_on_each, request.code), request.window[None]
    if request.wants_sensitivity:
        return with_sensitivity(forecaster, windows, request.horizon)
    return forecaster(windows, request.horizon)


def _call_on_each(code: Code, windows: Floats, horizon: int) -> Forecasts:
    forecast, slopes, reasons = np.full((len(windows), horizon), np.nan), [], {}
    for row, prices in enumerate(windows):
        try:
            forecast[row], slope = _call(code, prices, horizon)
            slopes += [] if slope is None else [slope]
        except (Exception, SystemExit) as error:
            reasons[row] = f"failed: {_described(error, code)}"
    sensitivity = np.array(slopes) if len(slopes) == len(windows) else None
    return Forecasts(forecast, sensitivity, reasons=reasons)


def _call(code: Code, prices: Floats, horizon: int) -> tuple[Floats, Floats | None]:
    # A model that draws from the global generators then draws the same for every nudge.
    random.seed(0)
    np.random.seed(0)
    with _time_limit(code.time_limit):
        answer = _function(code)(prices.copy(), horizon)
    given = answer.forecast if isinstance(answer, Forecasts) else answer
    forecast = as_floats("its forecast", given, 0, 1, 2).ravel()
    if len(forecast) != horizon:
        raise InvalidInput(f"the horizon is {horizon}, but its forecast has {len(forecast)} values")
    if not np.isfinite(forecast).all():
        raise InvalidInput("its forecast is NaN or infinite")
    if not isinstance(answer, Forecasts) or answer.sensitivity is None:
        return forecast, None
    sensitivity = as_floats("its sensitivity", answer.sensitivity, 2)
    require_shape("its sensitivity", sensitivity, horizon, len(prices))
    return forecast, sensitivity


def _described(error: BaseException, code: Code) -> str:
    """One line that gives the error, and the last line of the user's file on the way to it."""
    text = " ".join(str(error).split())[:_LONGEST_REASON]
    if not isinstance(error, InvalidInput):
        text = f"{type(error).__name__}: {text}".removesuffix(": ")
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(code.file)]
    return f"{text} (line {lines[-1]})" if lines else text


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
