"""`python -m benchmarks.method PRICES`: what the method does on every window of a price file."""

import argparse
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import numpy as np

from settlewatch import risk
from settlewatch.errors import SettlewatchError, TooLittleEvidence
from settlewatch.feeds.files import read_file
from settlewatch.series.figures import has_window
from settlewatch.series.panel import Panel
from settlewatch.series.track import build_track
from settlewatch.series.windows import Windows, build_windows
from settlewatch.settings.feeds import ReadOptions

MODEL, ROBUST = risk.Model(), risk.Model(estimator="robust")
SAMPLE = 500
WILD = 1_000
"""The size of the wild price, in daily moves."""

Findings = Iterator[tuple[str, str]]


def read_windows(path: Path) -> Windows:
    prices = read_file(path, ReadOptions(), today=date.max, quoting={}).prices
    market = np.unique(prices["market"].to_numpy(), return_inverse=True)[1]
    panel = Panel.of(market, *(prices[name].to_numpy() for name in ("day", "contract", "settle")))
    track = build_track(panel)
    entries = np.flatnonzero(has_window(track, np.arange(len(track.day)), MODEL.window))
    return build_windows(panel, track, entries, MODEL.window)


def findings(windows: Windows, rng: np.random.Generator) -> Findings:
    found = risk.assess(windows.values, MODEL, splice=windows.splice)
    usable = np.flatnonzero(found.status == risk.OK)
    if not len(usable):
        raise TooLittleEvidence(f"the file has no window of {MODEL.window} dates with a move in it")
    sample = rng.choice(usable, min(SAMPLE, len(usable)), replace=False)
    yield "Windows with figures", f"{len(usable):,}"
    yield from _checks(windows, found, usable)
    yield from _attacks(windows, sample)
    yield from _robustness(windows.values[usable], windows.values[sample])


def _checks(windows: Windows, found: risk.Assessments, usable: np.ndarray) -> Findings:
    for name, left, loss, is_latest in (
        (
            "model fixed",
            found.fixed_loss_after_best,
            found.fixed_loss,
            found.fixed_best == MODEL.window - 1,
        ),
        ("refit counted", found.loss_after_best, found.loss, found.best == windows.splice.anchor),
    ):
        cut = 1 - np.median(left[usable] / loss[usable])
        yield f"Median cut in loss by the best check, {name}", f"{cut:.0%}"
        yield f"The best check is the latest price, {name}", f"{is_latest[usable].mean():.0%}"


def _attacks(windows: Windows, sample: np.ndarray) -> Findings:
    replayed, bounded = [], []
    for at in sample:
        window, splice = windows.values[at], windows.splice.matrix(at)
        replay = risk.strongest_attack(window, MODEL, splice_matrix=splice)
        replayed.append(replay.replayed_loss / replay.loss)
        sensitivity = risk.fit([window], MODEL).sensitivity[0] @ splice
        box = risk.worst_case(risk.Scenario(sensitivity, attack_norm="linf"))
        bounded.append(box.loss / box.lower_bound)
    yield "Move of the replayed attack over the first-order move", _spread(np.sqrt(replayed))
    yield "Upper over lower bound on the move, ℓ∞ attack and ℓ2 loss", _spread(np.sqrt(bounded))


def _robustness(windows: np.ndarray, sample: np.ndarray) -> Findings:
    plain, robust = (risk.assess(windows, model).loss for model in (MODEL, ROBUST))
    ratios = np.sqrt(robust / plain)[~np.isnan(robust)]
    yield "Windows that the robust filter changes", f"{np.mean(ratios != 1):.1%}"
    yield "Robust over plain worst move, in those", _spread(ratios[ratios != 1])

    move = np.sqrt(np.mean(np.diff(sample) ** 2, axis=1, keepdims=True))
    wild = sample + WILD * move * (np.arange(MODEL.window) == MODEL.window - 1)
    for name, model in (("plain", MODEL), ("robust", ROBUST)):
        drag = np.abs(risk.forecast(wild, model) - risk.forecast(sample, model)) / move
        yield f"Drag of a wild last price in daily moves, {name}", _spread(drag.max(axis=1))


def _spread(values: np.ndarray) -> str:
    if not len(values):
        return "none"
    middle, high, most = np.percentile(values, [50, 95, 100])
    return f"median {middle:.2f}, 95th percentile {high:.2f}, largest {most:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prices", type=Path, help="any file that `settlewatch ingest` reads")
    try:
        windows = read_windows(parser.parse_args().prices)
        for name, result in findings(windows, np.random.default_rng(0)):
            print(f"{name}: {result}", flush=True)
    except SettlewatchError as error:
        parser.exit(1, f"Error: {error}\n")


if __name__ == "__main__":
    main()
