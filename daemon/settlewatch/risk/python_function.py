"""A user's function `(prices, horizon) -> forecasts`, named in text, as a forecaster."""

import hashlib
from dataclasses import dataclass
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from settlewatch.errors import InvalidInput
from settlewatch.risk.arrays import Floats, require_within
from settlewatch.risk.forecaster import Forecasts

DEFAULT_TIME_LIMIT = 10.0
MAX_TIME_LIMIT = 300.0


@dataclass(frozen=True)
class PythonFunction:
    """A `Forecaster` that runs `FILE.py:FUNCTION` or `MODULE:FUNCTION` in worker processes.

    A window on which the function fails, hangs or gives NaN gets NaNs and a reason. Answers are
    remembered until its file changes. None of its code runs in the calling process.
    """

    reference: str
    time_limit: float = DEFAULT_TIME_LIMIT
    """Seconds that one call may take."""

    def __post_init__(self) -> None:
        require_within("time_limit", self.time_limit, 0.01, MAX_TIME_LIMIT)
        is_module = all(part.isidentifier() for part in self.source.split("."))
        if not self.name.isidentifier() or not (self.is_file or is_module):
            raise InvalidInput(
                f"write the function as FILE.py:FUNCTION or MODULE:FUNCTION, not {self.reference!r}"
            )

    def __str__(self) -> str:
        return f"{Path(self.source).name}:{self.name}"

    def __call__(self, windows: Floats, horizon: int) -> Forecasts:
        from settlewatch.risk.batches import run_batch

        return run_batch(self, windows, horizon, wants_sensitivity=False)

    def with_sensitivity(self, windows: Floats, horizon: int) -> Forecasts:
        """The forecasts and their sensitivity, whose differences are taken inside the workers."""
        from settlewatch.risk.batches import run_batch

        return run_batch(self, windows, horizon, wants_sensitivity=True)

    @property
    def source(self) -> str:
        return self.reference.rpartition(":")[0].strip()

    @property
    def name(self) -> str:
        return self.reference.rpartition(":")[2].strip()

    @property
    def is_file(self) -> bool:
        return self.source.endswith(".py")

    @property
    def digest(self) -> str:
        """A hash of the file as it is now, or why it cannot be read."""
        try:
            return hashlib.sha256(self.file().read_bytes()).hexdigest()[:16]
        except (InvalidInput, OSError) as error:
            return type(error).__name__

    def file(self) -> Path:
        """Find the file without importing it or its packages."""
        if self.is_file:
            if not Path(self.source).is_file():
                raise InvalidInput(f"there is no file {self.source}")
            return Path(self.source).absolute()
        top, *inner = self.source.split(".")
        spec = find_spec(top)
        for part in inner:
            spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
        if spec is None or not spec.has_location or spec.origin is None:
            raise InvalidInput(f"no module {self.source} is installed")
        return Path(spec.origin)
