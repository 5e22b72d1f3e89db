"""The geometry of charts, in percent of the plot, so that they fill any width at one text size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import ArrayLike

from settlewatch.series.panel import Floats

_MOST_POINTS = 1200
_MOST_DECIMALS = 11


@dataclass(frozen=True)
class Tick:
    at: float
    label: str


@dataclass(frozen=True)
class Plot:
    """Points are a step apart, as trade dates are. `y` runs down, as in SVG."""

    steps: int
    low: float
    high: float
    step: float

    @classmethod
    def around(cls, steps: int, *series: ArrayLike) -> "Plot":
        """With round bounds that hold every known value."""
        values = np.concatenate([np.ravel(np.asarray(each, float)) for each in series])
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
        if high - low <= 1e-9 * abs(high):
            margin = abs(high) / 100 or 1.0
            low, high = low - margin, high + margin
        power = 10.0 ** math.floor(math.log10((high - low) / 5))
        step = next(power * m for m in (1, 2, 5, 10, 20) if power * m * 5 >= high - low)
        return cls(steps, math.floor(low / step) * step, math.ceil(high / step) * step, step)

    def x(self, place: float) -> float:
        return round(100 * float(place) / max(self.steps - 1, 1), 2)

    def y(self, value: float) -> float:
        return round(100 * (self.high - float(value)) / (self.high - self.low), 2)

    @property
    def levels(self) -> list[Tick]:
        first, last = round(self.low / self.step), round(self.high / self.step)
        values = [number * self.step for number in range(first, last + 1)]
        return [Tick(self.y(value), self._level_text(value)) for value in values]

    def dates(self, days: Sequence[date], most: int = 5) -> list[Tick]:
        pattern = "%b %Y" if (days[-1] - days[0]).days > 200 else "%d %b"
        places = np.unique(np.linspace(0, len(days) - 1, most).round()).astype(int)
        return [Tick(self.x(at), f"{days[at]:{pattern}}".lstrip("0")) for at in places]

    def line(self, values: ArrayLike, first: int = 0) -> str:
        """A path that breaks where a value is unknown."""
        known, commands, pen = np.asarray(values, float), [], "M"
        for at in _outline(known):
            if math.isnan(known[at]):
                pen = "M"
                continue
            commands.append(f"{pen}{self.x(first + at)},{self.y(known[at])}")
            pen = "L"
        return "".join(commands)

    def area(self, lower: ArrayLike, upper: ArrayLike, first: int) -> str:
        there = [(first + at, value) for at, value in enumerate(np.asarray(upper, float))]
        back = [(first + at, value) for at, value in enumerate(np.asarray(lower, float))][::-1]
        return "M" + "L".join(f"{self.x(at)},{self.y(value)}" for at, value in there + back) + "Z"

    def spans(self, flags: ArrayLike) -> list[tuple[float, float]]:
        """The left edge and width of each run of flags, wide enough to be seen."""
        edges = np.flatnonzero(np.diff(np.concatenate(([0], np.asarray(flags, int), [0]))))
        ends = np.clip(edges - 0.5, 0, self.steps - 1).reshape(-1, 2)
        return [(self.x(begin), max(self.x(end - begin), 0.2)) for begin, end in ends]

    def _level_text(self, value: float) -> str:
        largest = max(abs(self.low), abs(self.high))
        for unit, suffix in ((1e9, "bn"), (1e6, "m"), (1e3, "k")):
            if value and largest >= unit and self.step >= max(unit / 10, 1e3):
                return f"{value / unit:,g}{suffix}"
        decimals = max(0, -math.floor(math.log10(self.step)))
        if decimals > _MOST_DECIMALS:
            return f"{value:.8g}"
        return f"{value:,.{decimals}f}"


def _outline(values: Floats) -> list[int]:
    """Which points to draw. A long history keeps each stretch's extremes, so no spike is lost."""
    if len(values) <= _MOST_POINTS:
        return list(range(len(values)))
    width = math.ceil(2 * len(values) / _MOST_POINTS)
    rows = np.pad(values, (0, -len(values) % width), "edge").reshape(-1, width)
    lowest = np.nan_to_num(rows, nan=np.inf).argmin(axis=1)
    highest = np.nan_to_num(rows, nan=-np.inf).argmax(axis=1)
    places = np.arange(len(rows)) * width + np.array([lowest, highest])
    kept: list[int] = np.union1d(places, [0, len(values) - 1]).tolist()
    return kept
