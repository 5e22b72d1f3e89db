"""The pictures of `backtest` and `advise budget`. Importing this module imports Matplotlib."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from settlewatch.analysis.advice.run import Advice
from settlewatch.analysis.backtest.policies import OURS
from settlewatch.analysis.backtest.run import Backtest, backtest_rows
from settlewatch.wording import counted, figure_text

_SMOOTHING = 20


def backtest_chart(backtest: Backtest) -> Figure:
    rows = backtest_rows(backtest)
    figure = Figure(figsize=(10, 9), layout="constrained")
    figure.suptitle(
        f"{counted(backtest.budget, 'check')} a day, {rows[0]['from']} to {rows[0]['to']}"
    )
    axes = figure.subplot_mosaic("ab;de;cc")
    names, colours = [row["policy"] for row in rows], [f"C{at}" for at in range(len(rows))]
    for place, key, title, text in (
        ("a", "money_left", "Wrong money left", "{:.1%}".format),
        ("b", "largest_unlisted", f"Largest unlisted error ({backtest.unit})", figure_text),
        ("d", "exposure_cut", "Total exposure cut", "{:.1%}".format),
        ("e", "attacker_gain", f"Attacker's gain a day ({backtest.unit})", figure_text),
    ):
        values = np.array([row[key] for row in rows], float)
        bars = axes[place].barh(names, values, color=colours)
        axes[place].bar_label(bars, [text(value) for value in values], padding=3)
        axes[place].set_title(title, loc="left", fontsize=10, parse_math=False)
        axes[place].invert_yaxis()
        axes[place].margins(x=0.2)
        axes[place].set_xticks([])
        axes[place].spines[["top", "right", "bottom"]].set_visible(False)
    _draw_cuts(axes["c"], backtest, colours)
    return figure


def _draw_cuts(axes: Axes, backtest: Backtest, colours: list[str]) -> None:
    found = backtest.replayed
    span = np.ones(min(_SMOOTHING, max(1, len(found.days) // 4)))
    days = found.days[len(span) - 1 :].astype("datetime64[D]")
    form = "o-" if len(days) < _SMOOTHING else "-"
    whole = np.convolve(found.exposure, span, "valid")
    for (name, figures), colour in zip(found.policies.items(), colours, strict=True):
        left = np.convolve(figures.residual, span, "valid") / np.where(whole > 0, whole, np.nan)
        axes.plot(days, 1 - left, form, color=colour, linewidth=2.5 if name == OURS else 1.2)
    title = f"Total exposure cut, averaged over {counted(len(span), 'date')}, in the same colours"
    axes.set_title(title, loc="left", fontsize=10)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))  # type: ignore[no-untyped-call]
    axes.spines[["top", "right"]].set_visible(False)


def budget_chart(advice: Advice) -> Figure:
    rows = advice.rows
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes, budgets = figure.subplots(), [row["budget"] for row in rows]
    axes.plot(budgets, [row["residual_exposure"] for row in rows], "o-", label="Average day")
    axes.plot(budgets, [row["worst_day"] for row in rows], ":", color="C0", label="Worst day")
    if (limit := rows[0]["limit"]) is not None:
        axes.axhline(limit, color="C3", linewidth=1, label=f"Limit: {figure_text(limit)}")
    today = next(row["budget"] for row in rows if row["is_current"])
    axes.axvline(today, color="grey", linewidth=1, label=f"Today: {counted(today, 'check')}")
    axes.set_xlabel("Checks a day")
    axes.set_ylabel(f"Total residual exposure ({rows[0]['unit']})", parse_math=False)
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(lambda value, _: figure_text(value))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    return figure
