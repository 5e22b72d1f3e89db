"""The pictures of `explain` and `paper`. Importing this module imports Matplotlib."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from settlewatch.analysis.explain import Explanation, explanation_row
from settlewatch.days import to_date
from settlewatch.errors import InvalidInput
from settlewatch.series.panel import Flags, Floats
from settlewatch.wording import counted, figure_text, one_line

if TYPE_CHECKING:
    from settlewatch.analysis.paper import MarketLosses

# Okabe and Ito's colours, which stay distinct to colour-blind readers.
_BLUE, _RED, _GREEN, _GREY = "#0072B2", "#D55E00", "#009E73", "#777777"
_KINDS = (".png", ".svg", ".pdf")


def require_picture_name(path: Path) -> None:
    if path.suffix.lower() not in _KINDS:
        raise InvalidInput(f"the name of a picture must end in {', '.join(_KINDS)}: {path}")


def save(figure: Figure, path: Path) -> None:
    require_picture_name(path)
    figure.savefig(path, dpi=130)


def explanation_chart(explanation: Explanation) -> Figure:
    window, row = explanation.window, explanation_row(explanation)
    figure = Figure(figsize=(9, 8), layout="constrained")
    prices, attack, checks = figure.subplots(3, sharex=True, height_ratios=(2, 1, 1))
    figure.suptitle(
        f"{one_line(window.name)} on {row['date']}: exposure {figure_text(row['exposure'])},"
        f" residual {figure_text(row['residual_exposure'])} ({window.unit})",
        parse_math=False,
    )
    _draw_forecasts(prices, explanation)
    _draw_bars(attack, explanation, explanation.attack, _RED)
    attack.set_ylabel("Worst error\nin each price")
    _draw_cuts(checks, explanation, row)
    _label_dates(checks, explanation)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def losses_chart(markets: Sequence["MarketLosses"]) -> Figure:
    figure = Figure(figsize=(max(6, len(markets)), 4.5), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(markets))
    for offset, label, colour, losses in (
        (-0.27, "No action", _BLUE, [each.no_action for each in markets]),
        (0, "Random action", _GREEN, [each.random_action for each in markets]),
        (0.27, "Optimal defence", _RED, [each.optimal for each in markets]),
    ):
        bars = axes.bar(places + offset, losses, 0.27, color=colour, label=label)
    axes.bar_label(
        bars, [f"−{each.cut:.0%}" for each in markets], fontsize=8, rotation=90, padding=3
    )
    labels = [f"{one_line(each.market)}\n{each.date}" for each in markets]
    axes.set_xticks(places, labels, fontsize=8, parse_math=False)
    axes.set_ylabel("Worst-case loss, with the model fixed and c = 1")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def maps_chart(maps: Mapping[int, Flags], axis: Floats) -> Figure:
    figure = Figure(figsize=(9, 6.4), layout="constrained")
    figure.suptitle(
        "AR(2): black where Thursday is the best day to verify, white where Wednesday is"
    )
    grid = figure.subplots(2, len(maps) // 2, sharex=True, sharey=True)
    for axes, (horizon, is_last) in zip(grid.flat, maps.items(), strict=True):
        axes.imshow(is_last, cmap="binary", origin="lower", extent=(axis[0], axis[-1]) * 2)
        axes.set(title=f"h = {horizon}", xlabel="θ₁", ylabel="θ₂")
        axes.label_outer()
    return figure


def _draw_forecasts(axes: Axes, explanation: Explanation) -> None:
    window, values = explanation.window, explanation.window.values
    ahead = np.arange(len(values) - 1, len(values) + len(explanation.forecast))
    axes.plot(values, ".-", color=_BLUE, label="Window")
    axes.plot(values + window.splice.matrix(0) @ explanation.attack, color=_RED, linewidth=1)
    taken = values + explanation.filter_shift
    axes.plot(ahead, [taken[-1], *explanation.forecast], "--", color=_BLUE, label="Forecast")
    if len(filtered := np.flatnonzero(explanation.filter_shift)):
        axes.plot(filtered, taken[filtered], "x", color=_GREY, label="Filtered")
    moved = [
        taken[-1] + explanation.attack[window.splice.anchor[0]],
        *explanation.attacked_forecast,
    ]
    axes.plot(ahead, moved, "--", color=_RED, label="After the worst attack, to first order")
    if len(verified := window.price_positions[window.verified]):
        axes.plot(verified, values[verified], "o", color=_GREEN, label="Verified")
    axes.set_ylabel("Price")
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=5, frameon=False)


def _draw_cuts(axes: Axes, explanation: Explanation, row: Mapping[str, Any]) -> None:
    cuts = np.array([price["exposure_cut"] or 0.0 for price in row["prices"]])
    colours = [_GREEN if at == explanation.next_check else _GREY for at in range(len(cuts))]
    _draw_bars(axes, explanation, cuts, colours)
    axes.set_ylabel("Cut in exposure\nif verified")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    if row["next_check_date"]:
        parts = row["next_check_contract"], row["next_check_date"]
        price = " on ".join(str(part) for part in parts if part)
        doubt = ", which may be wrong" * (row["next_check_reason"] == "doubtful")
        axes.set_title(f"Check next: {price}{doubt}", loc="left", fontsize=10)


def _draw_bars(
    axes: Axes, explanation: Explanation, heights: Floats, colour: str | list[str]
) -> None:
    """At a roll a date has two prices, which share its place."""
    positions = explanation.window.price_positions
    width = 0.8 / np.bincount(positions)[positions]
    is_second = np.diff(positions, prepend=-1) == 0
    axes.bar(positions - 0.4 + width * is_second, heights, width, align="edge", color=colour)
    axes.axhline(0, color="black", linewidth=0.5)


def _label_dates(axes: Axes, explanation: Explanation) -> None:
    days, horizon = explanation.window.days, len(explanation.forecast)
    ticks = np.arange(len(days) - 1, -1, -max(1, (len(days) + horizon) // 5)).tolist()
    labels = [str(to_date(days[tick])) for tick in ticks]
    axes.set_xticks([*ticks, len(days) - 1 + horizon], [*labels, f"\n{counted(horizon, 'day')} on"])
