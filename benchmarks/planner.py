"""The planner's speed and, given a price file, its cuts in exposure beside the rules of thumb.

python -m benchmarks.planner [PRICES YEAR...]
"""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import date
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.ceiling import ceilings
from benchmarks.harness import COMMAND, Result, run, timed
from benchmarks.kernel import BATCH, batched_numpy
from settlewatch.analysis.backtest.past import Past
from settlewatch.analysis.backtest.policies import LivePlanner, rules_of_thumb
from settlewatch.analysis.backtest.replay import replay
from settlewatch.analysis.backtest.run import Period, read_past
from settlewatch.analysis.backtest.suspects import PastSuspects
from settlewatch.analysis.backtest.view import View
from settlewatch.context import Context
from settlewatch.plan.choice.worklist import Budget, plan_day
from settlewatch.series.figures import mean_moves
from settlewatch.series.panel import Panel
from settlewatch.series.track import build_track
from settlewatch.settings.schema import Settings
from settlewatch.store.migrate import open_store

SHARES = (0.05, 0.1, 0.25)
DRAWS = 3


def measure(markets: int = 10_000, checks: int = 100) -> Result:
    """One list from assessed windows in memory, against assessing them with batched NumPy."""
    rng, method, dates = np.random.default_rng(0), Settings().default_method, 90
    prices = 100 + rng.normal(size=(markets, dates)).cumsum(axis=1)
    market, day = np.divmod(np.arange(prices.size), dates)
    panel = Panel.of(market, day, np.zeros_like(day), prices.ravel())
    past = Past(
        panel, build_track(panel), [method], np.zeros(markets, np.int64),
        rng.lognormal(size=markets), lambda entries, days: entries >= 0, dates - 1, dates - 1,
    )  # fmt: skip
    view = View(next(past.mornings()), rng.random(prices.size) < checks / markets)
    windows = np.array_split(prices[:, -method.model.window :], max(1, markets // BATCH))

    def plan() -> None:
        view.stacks[0].foreseen.clear()  # or only the first run would simulate
        plan_day(view.book, view.load, [], {}, Budget(checks), rng)

    return Result(
        f"Plan {checks} checks over {markets:,} markets; assess them in NumPy",
        timed(plan, 5),
        timed(lambda: [batched_numpy(batch, method.model) for batch in windows], 3),
        most=1,
    )


def results() -> list[Result]:
    return [measure()]


def with_positions(past: Past, rng: np.random.Generator) -> Past:
    """Fixed positions whose usual daily moves, in money, are lognormal with σ = 1."""
    moves = mean_moves(past.track, past.track.offsets[1:] - 1)
    return replace(past, values=rng.lognormal(size=len(moves)) / np.where(moves, moves, np.nan))


def checks_for(past: Past, share: float) -> int:
    markets = len(np.unique(past.track.series_of(np.flatnonzero(past.track.day >= past.first_day))))
    return max(1, round(share * markets))


def cuts(past: Past, budgets: list[int]) -> list[dict[str, float]]:
    """At each budget, each policy's cut in total exposure, and the ceiling on any."""
    rng, suspects = np.random.default_rng(0), PastSuspects(past, 0.002, b"")
    policies = [
        {
            "exposure-only": LivePlanner(Budget(checks, 0, 1), None, rng, is_attacked=False),
            "mix": LivePlanner(Budget(checks), suspects, rng, is_attacked=False),
            **rules_of_thumb(checks, len(past.method_of)),
        }
        for checks in budgets
    ]
    found = replay(past, {(at, name): own[name] for at, own in enumerate(policies) for name in own})
    return [
        {name: found.cut((at, name)) for name in own} | {"ceiling": most}
        for at, (own, most) in enumerate(zip(policies, ceilings(past, budgets), strict=True))
    ]


def report_year(context: Context, year: int) -> None:
    equal, _ = read_past(context, Period(date(year, 1, 1), date(year, 12, 31)))
    print(f"{year}       checks    cut  biggest move     best rule    default mix       ceiling")
    rng, budgets = np.random.default_rng(year), [checks_for(equal, share) for share in SHARES]
    books = {"equal": [equal], "lognormal": [with_positions(equal, rng) for _ in range(DRAWS)]}
    for name, pasts in books.items():
        for checks, *draws in zip(budgets, *(cuts(past, budgets) for past in pasts), strict=True):
            cut = {policy: fmean(draw[policy] for draw in draws) for policy in draws[0]}
            ours, mix, most = cut.pop("exposure-only"), cut.pop("mix"), cut.pop("ceiling")
            move, best = cut["biggest-move"], max(cut.values())
            print(
                f"{name:<12}{checks:>5}{ours:>7.1%}{move:>7.1%}{ours / move:>6.2f}x"
                f"{best:>7.1%}{ours / best:>6.2f}x{mix:>8.1%}{mix / best:>6.2f}x"
                f"{most:>7.1%}{most / move:>6.2f}x",
                flush=True,
            )


@contextmanager
def desk_with(prices: Path) -> Iterator[Context]:
    """A throw-away store of these prices, under the default settings."""
    with tempfile.TemporaryDirectory() as folder:
        run(Path(folder), COMMAND, "ingest", prices.absolute())
        with closing(open_store(str(Path(folder) / "settlewatch.db"))) as store:
            yield Context(Settings(), store)


if __name__ == "__main__":
    print(measure())
    if len(sys.argv) > 2:
        with desk_with(Path(sys.argv[1])) as context:
            for year in sys.argv[2:]:
                report_year(context, int(year))
