"""The experiments of Alfeld, Zhu and Barford (2017), run on the daemon's own code.

As in the paper, the model is held fixed, and `W = C = I`, `c = 1`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from settlewatch.days import LAST_DAY, to_date, to_day
from settlewatch.errors import NotFound, TooLittleEvidence
from settlewatch.risk import OK, Model, Residual, assess, fit, forecast_matrix, residual
from settlewatch.risk.autoregression import is_stationary
from settlewatch.series.figures import has_window
from settlewatch.series.panel import Flags, Floats, Panel
from settlewatch.series.track import build_track
from settlewatch.series.windows import build_windows

MODEL = Model(order=5, window=21, horizon=7)
MODELS_DRAWN = 10_000
MAP_HORIZONS = (2, 3, 4, 5, 6, 7)
MAP_AXIS = np.arange(-300, 301) / 100
MARKETS = (
    "EDOLLAR", "GOLD", "GAS_US", "PALLAD", "PLAT", "RICE", "RUR", "SILVER", "BOVESPA", "NASDAQ",
)  # fmt: skip
"""The paper's ten, under the symbols of the pysystemtrade data."""


@dataclass(frozen=True)
class PaperFigure:
    """One of our results, beside the paper's where it gives one."""

    name: str
    ours: float
    paper: float | None
    is_share: bool = True


@dataclass(frozen=True)
class MarketLosses:
    """One group of bars in Figure 1."""

    market: str
    date: date
    no_action: float
    random_action: float
    """The mean over the days that could be drawn."""
    optimal: float
    median_cut: float
    """Over all the market's windows up to `date`."""

    @property
    def cut(self) -> float:
        return 1 - self.optimal / self.no_action


def running_example() -> list[PaperFigure]:
    wednesday, thursday = _checks(forecast_matrix([[1.5, -1.0]], 2)).loss_after[0].tolist()
    return [
        PaperFigure(
            "Running example: loss with Wednesday verified", wednesday, 3.8, is_share=False
        ),
        PaperFigure("Running example: loss with Thursday verified", thursday, 3.25, is_share=False),
    ]


def rules_of_thumb(rng: np.random.Generator) -> list[PaperFigure]:
    """How often two obvious rules find the best day of a random stationary model."""
    models = stationary_models(rng, MODELS_DRAWN, MODEL.order)
    best_lag = MODEL.order - 1 - _checks(forecast_matrix(models, MODEL.horizon)).best
    largest_lag = np.abs(models).argmax(axis=1)
    largest, last = best_lag == largest_lag, best_lag == 0
    shares = (
        ("the largest coefficient's day is best", largest, 0.55),
        ("the last day is best", last, 0.49),
        ("neither is best", ~largest & ~last, 0.24),
        ("both are best", largest & last, 0.29),
        ("both are the same day", largest_lag == 0, 0.31),
    )
    return [
        PaperFigure(f"Random models: {name}", float(each.mean()), paper)
        for name, each, paper in shares
    ]


def stationary_models(rng: np.random.Generator, count: int, order: int) -> Floats:
    """Standard normal coefficients, with the models that are not stationary rejected."""
    kept = np.empty((0, order))
    while len(kept) < count:
        drawn = rng.standard_normal((100_000, order))
        kept = np.vstack([kept, drawn[is_stationary(drawn)]])
    return kept[:count]


def last_day_map(horizon: int, axis: Floats = MAP_AXIS) -> Flags:
    """Figure 2: at `[θ₂, θ₁]`, whether an AR(2) forecaster does best to verify the last day."""
    models = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    best = _checks(forecast_matrix(models, horizon)).best
    return np.asarray(best == 1).reshape(len(axis), len(axis))


def market_losses(
    prices: pl.DataFrame, markets: Sequence[str] = (), on: date | None = None
) -> list[MarketLosses]:
    """Figure 1, for each market's last window up to `on` that is not flat.

    By default the markets are those of the paper that `prices` has, or else its first ten.
    """
    present = {name.casefold(): name for name in prices["market"].unique(maintain_order=True)}
    if missing := [name for name in markets if name.casefold() not in present]:
        raise NotFound(f"the file has no market {missing[0]!r}")
    by_default = [name for name in MARKETS if name.casefold() in present] or list(present.values())[
        :10
    ]
    chosen = dict.fromkeys(present[name.casefold()] for name in markets or by_default)
    known = prices.filter(pl.col("day") <= (LAST_DAY if on is None else to_day(on)))
    return [_one_market(name, known.filter(pl.col("market") == name)) for name in chosen]


def market_findings(markets: Sequence[MarketLosses]) -> list[PaperFigure]:
    cuts = [market.cut for market in markets]
    return [
        PaperFigure("Markets: smallest cut in loss by the best check", min(cuts), 0.78),
        PaperFigure("Markets: largest cut in loss by the best check", max(cuts), 0.97),
        *(PaperFigure(f"{each.market}: cut on {each.date}", each.cut, None) for each in markets),
        *(
            PaperFigure(f"{each.market}: median cut until then", each.median_cut, None)
            for each in markets
        ),
    ]


def _one_market(name: str, prices: pl.DataFrame) -> MarketLosses:
    columns = (prices[column].to_numpy() for column in ("day", "contract", "settle"))
    panel = Panel.of(np.zeros(len(prices), np.int64), *columns)
    track = build_track(panel)
    entries = np.flatnonzero(has_window(track, np.arange(len(track.day)), MODEL.window))
    windows = build_windows(panel, track, entries, MODEL.window).values
    found = assess(windows, MODEL)
    usable = np.flatnonzero(found.status == OK)
    if not len(usable):
        raise TooLittleEvidence(
            f"{name} has no window of {MODEL.window} trade dates in which its price moves;"
            " choose another --date or --market"
        )
    last = _checks(fit(windows[usable[-1:]], MODEL).fixed_sensitivity)
    return MarketLosses(
        name,
        to_date(track.day[entries[usable[-1]]]),
        no_action=float(last.loss[0]),
        random_action=float(last.loss_after.mean()),
        optimal=float(last.loss_after_best[0]),
        median_cut=float(np.median(1 - (found.fixed_loss_after_best / found.fixed_loss)[usable])),
    )


def _checks(matrices: Floats) -> Residual:
    return residual(matrices, np.zeros_like(matrices[:, 0], bool), 1.0, compiled=True)
