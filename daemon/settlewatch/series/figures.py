"""The figures of a series on a date that depend on prices and model settings alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from settlewatch.columns import UNKNOWN
from settlewatch.compiled import compiled
from settlewatch.figures import SHORT, Figures
from settlewatch.risk import Assessments, Model, Threat, assess
from settlewatch.series.panel import Flags, Floats, Indexes, Panel, Track
from settlewatch.series.residuals import AssessedWindows
from settlewatch.series.windows import Columns, Windows, build_windows

MEAN_MOVE_DATES = 250
# A change of unit: by this factor, and by so many mean moves of at least so many later dates.
_BREAK_FACTOR, _BREAK_MOVES, _LEAST_DATES = 5, 10, 3
_VALUES_AT_ONCE = 2_000_000
_COPIED = (
    "status", "rms_change", "attack_size", "loss", "window_loss", "loss_after_best",
    "fixed_loss", "fixed_loss_after_best",
)  # fmt: skip


def has_window(track: Track, entries: Indexes, width: int) -> NDArray[np.bool_]:
    return np.asarray(entries - track.offsets[track.series_of(entries)] >= width - 1)


def mean_moves(panel: Panel, track: Track, entries: Indexes) -> Floats:
    """The mean absolute daily change over the last 250 dates, or since a change of unit in them.

    It is the unit of equal risk.
    """
    means, firsts = np.full(len(entries), np.nan), track.offsets[track.series_of(entries)]
    _mean_moves(panel.settle, track.row, track.change, firsts, entries, means)
    return means


@dataclass(frozen=True)
class Fits:
    """The windows that end at some entries of a track, and their assessments."""

    panel: Panel
    track: Track
    windows: Windows
    found: Assessments

    def figure_columns(self) -> dict[str, NDArray[Any]]:
        """The columns of `Figures` that need a window."""
        panel, windows, found = self.panel, self.windows, self.found
        best_row = windows.rows[np.arange(len(windows.entries)), found.best]
        first_entries = windows.entries + 1 - windows.values.shape[1]
        fixed_best_day = self.track.day[first_entries + found.fixed_best]
        return {name: getattr(found, name) for name in _COPIED} | {
            "best_day": np.where(found.best >= 0, panel.day[best_row], UNKNOWN),
            "best_contract": np.where(found.best >= 0, panel.contract[best_row], UNKNOWN),
            "fixed_best_day": np.where(found.fixed_best >= 0, fixed_best_day, UNKNOWN),
            "filled_changes": (windows.splice.starts < 0).sum(axis=1),
        }

    def assessed_windows(self, verified: Flags) -> AssessedWindows:
        """`verified` has a flag for each panel row. A window with no figures has no attack."""
        panel, rows, splice = self.panel, self.windows.rows, self.windows.splice
        assert self.found.sensitivity is not None
        return AssessedWindows(
            count=splice.columns.astype(np.int64),
            attack_size=np.nan_to_num(self.found.attack_size),
            sensitivity=self.found.sensitivity,
            settle=np.where(rows >= 0, panel.settle[rows], 0),
            day=np.where(rows >= 0, panel.day[rows], 0),
            contract=np.where(rows >= 0, panel.contract[rows], 0),
            position=self.windows.positions,
            verified=verified[rows] | (rows < 0),
            room=np.full(rows.shape, np.nan),
            arrives=_are_named(splice.ends, rows.shape[1]),
            leaves=_are_named(np.c_[splice.starts, splice.anchor], rows.shape[1]),
        )


def fit_windows(
    panel: Panel, track: Track, entries: Indexes, model: Model, threat: Threat, *, whole: bool
) -> Fits:
    """Each entry must have a window. Only with `whole` are the sensitivities kept."""
    windows = build_windows(panel, track, entries, model.window)
    found = assess(windows.values, model, threat, windows.splice, keep_sensitivity=whole)
    return Fits(panel, track, windows, found)


def compute_figures(
    panel: Panel,
    track: Track,
    entries: Indexes,
    model: Model,
    threat: Threat,
    fitted: Fits | None = None,
) -> Figures:
    """A row for each track entry, with the spike columns still blank.

    If the entries rise, the caller may give some of them as `fitted` already.
    """
    figures = Figures.unknown(
        len(entries),
        status=SHORT,
        day=track.day[entries],
        contract=panel.contract[track.row[entries]],
        mean_move=mean_moves(panel, track, entries),
    )
    is_wanted = has_window(track, entries, model.window)

    def fill(rows: Indexes, fits: Fits) -> None:
        is_wanted[rows] = False
        for name, values in fits.figure_columns().items():
            getattr(figures, name)[rows] = values

    if fitted is not None:
        fill(entries.searchsorted(fitted.windows.entries), fitted)
    wanted, step = np.flatnonzero(is_wanted), max(1, _VALUES_AT_ONCE // model.window)
    for begin in range(0, len(wanted), step):
        rows = wanted[begin : begin + step]
        fill(rows, fit_windows(panel, track, entries[rows], model, threat, whole=False))
    return figures


def describe_windows(
    panel: Panel, track: Track, entries: Indexes, verified: Flags, model: Model, threat: Threat
) -> AssessedWindows:
    """The window that ends at each track entry. `verified` has a flag for each panel row."""
    return fit_windows(panel, track, entries, model, threat, whole=True).assessed_windows(verified)


def _are_named(named: Columns, columns: int) -> Flags:
    flags = np.zeros((len(named), columns + 1), np.bool_)  # the spare column takes each -1
    np.put_along_axis(flags, named, True, axis=1)
    return flags[:, :-1]


@compiled
def _mean_moves(
    settle: Floats, row: Indexes, change: Floats, firsts: Indexes, entries: Indexes, means: Floats
) -> None:
    # Summed afresh for each date, so that the result does not depend on where a run began.
    for index in range(len(entries)):
        total, count = 0.0, 0
        for at in range(entries[index], max(firsts[index], entries[index] - MEAN_MOVE_DATES), -1):
            size = abs(change[at])
            if size * count > _BREAK_MOVES * total > 0 and count >= _LEAST_DATES:
                factor = settle[row[at]] / (settle[row[at]] - change[at])
                if factor > _BREAK_FACTOR or 0 < factor < 1 / _BREAK_FACTOR:
                    break
            total, count = total + size, count + 1
        means[index] = total / count if count else np.nan
