"""Share a batch of windows among the workers, and remember what they answer."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from cachetools import TLRUCache

from settlewatch.errors import InvalidInput
from settlewatch.risk.arrays import Floats
from settlewatch.risk.forecaster import Forecasts
from settlewatch.risk.workers import CORES, CannotLoad, Code, Request, WorkerLost, Workers

if TYPE_CHECKING:
    from settlewatch.risk.python_function import PythonFunction

_REMEMBERED_BYTES = 128_000_000
_BYTES_AN_ANSWER = 1_000
"""What Python's objects add to an answer's numbers."""
_SECONDS_A_FAILURE_IS_KEPT = 600
"""A failure may have been the machine's, so it is tried again, but not after every check."""
_MOST_LOSSES_WITHOUT_AN_ANSWER = 8


class _Key(NamedTuple):
    code: Code
    window: bytes
    horizon: int


def _expiry(key: _Key, answer: Forecasts, now: float) -> float:
    return now + _SECONDS_A_FAILURE_IS_KEPT if answer.reasons else math.inf


def _size(answer: Forecasts) -> int:
    return _BYTES_AN_ANSWER + (0 if answer.sensitivity is None else answer.sensitivity.nbytes)


_workers = Workers()
_answers: TLRUCache[_Key, Forecasts] = TLRUCache(_REMEMBERED_BYTES, _expiry, getsizeof=_size)
_answers_lock = threading.Lock()


def run_batch(
    function: "PythonFunction", windows: Floats, horizon: int, *, wants_sensitivity: bool
) -> Forecasts:
    """Forecast each window. Each distinct one is fitted once, on whichever core is free."""
    forecast = np.full((len(windows), horizon), np.nan)
    sensitivity = np.full((*forecast.shape, windows.shape[1] * wants_sensitivity), np.nan)
    rows = np.flatnonzero(np.isfinite(windows).all(axis=1)).tolist()
    answers = _answer_all(
        function, [windows[row].tobytes() for row in rows], horizon, wants_sensitivity
    )
    reasons = {}
    for row, answer in zip(rows, answers, strict=True):
        forecast[row] = answer.forecast[0]
        if answer.reasons:
            reasons[row] = f"{function} {answer.reasons[0]}"
        elif wants_sensitivity and answer.sensitivity is not None:
            sensitivity[row] = answer.sensitivity[0]
    return Forecasts(forecast, sensitivity if wants_sensitivity else None, reasons=reasons)


def _answer_all(
    function: "PythonFunction", windows: list[bytes], horizon: int, wants_sensitivity: bool
) -> list[Forecasts]:
    try:
        file = function.file()
    except (InvalidInput, OSError) as error:
        return [_failure(horizon, f"cannot be loaded: {error}")] * len(windows)
    module = None if function.is_file else function.source
    code = Code(module, file, function.name, function.digest, function.time_limit)
    batch = _Batch(code, horizon, wants_sensitivity, is_alone=len(windows) == 1)
    answers = {window: batch.recall(window) for window in windows}
    new = [window for window, answer in answers.items() if answer is None]
    # Shuffled, so that one market's hanging windows do not look like a function that always hangs.
    new = [new[at] for at in np.random.default_rng(0).permutation(len(new))]
    with ThreadPoolExecutor(CORES) as threads:
        fresh = dict(zip(new, threads.map(batch.answer, new), strict=True))
    return [answers[window] or fresh[window] for window in windows]


@dataclass
class _Batch:
    """The windows of one call, which are given up together once the function cannot work."""

    code: Code
    horizon: int
    wants_sensitivity: bool
    is_alone: bool
    has_answered: bool = False
    losses: int = 0
    given_up: Forecasts | None = None

    def recall(self, window: bytes) -> Forecasts | None:
        with _answers_lock:
            known = _answers.get(_Key(self.code, window, self.horizon))
        lacks_slopes = known and known.sensitivity is None and not known.reasons
        return None if lacks_slopes and self.wants_sensitivity else known

    def answer(self, window: bytes) -> Forecasts:
        answer = self.given_up or self._run(window)
        with _answers_lock:
            _answers[_Key(self.code, window, self.horizon)] = answer
        return answer

    def _run(self, window: bytes) -> Forecasts:
        request = Request(self.code, np.frombuffer(window), self.horizon, self.wants_sensitivity)
        try:
            answer = _workers.run(request, is_alone=self.is_alone)
        except CannotLoad as error:
            self.given_up = _failure(self.horizon, str(error))
            return self.given_up
        except WorkerLost as error:
            self.losses += 1
            if self.losses >= _MOST_LOSSES_WITHOUT_AN_ANSWER and not self.has_answered:
                self.given_up = _failure(self.horizon, f"{error} on every window that was tried")
            return _failure(self.horizon, str(error))
        self.has_answered = True
        return answer


def _failure(horizon: int, reason: str) -> Forecasts:
    return Forecasts(np.full((1, horizon), np.nan), reasons={0: reason})
