"""The planner's speed and, given the folder of real futures prices, its table of results.

python -m benchmarks.planner [FOLDER] [--half first] [--years N] [--rows 0 4]
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Result, timed
from benchmarks.kernel import BATCH, batched_numpy
from settlewatch.analysis.backtest.checked import CheckedMorning
from settlewatch.analysis.backtest.live_planner import LivePlanner
from settlewatch.analysis.backtest.past import Past
from settlewatch.analysis.backtest.policies import MOVE_RULES, Policy, Turn, rules_of_thumb
from settlewatch.analysis.backtest.replay import replay
from settlewatch.analysis.backtest.run import Liveness
from settlewatch.analysis.backtest.weighing import PastEvidence
from settlewatch.analysis.backtest.wrong_money import LARGEST, SMALLEST, PlantedErrors
from settlewatch.contracts import NO_CONTRACT, contract_code
from settlewatch.days import to_date, to_day
from settlewatch.plan.choice.worklist import Budget, plan_day
from settlewatch.series.figures import mean_moves
from settlewatch.series.panel import Panel, Track
from settlewatch.series.track import build_track
from settlewatch.settings.plan import DEFAULT_FLAG_RATE
from settlewatch.settings.schema import Settings

BUDGETS = (10, 3)
TRIPLES = 3


@dataclass(frozen=True)
class Case:
    """A row of the table."""

    name: str
    file: str
    first_year: int = 2008
    has_positions: bool = False
    moves_whole_curve: bool = False
    holds_all: bool = False


CASES = (
    Case("generics.csv, equal risk", "generics.csv"),
    Case("generics.csv, lognormal positions", "generics.csv", has_positions=True),
    Case("prices.csv, the front contract wrong", "prices.csv", 2005),
    Case("prices.csv, the whole market wrong", "prices.csv", 2005, moves_whole_curve=True),
    Case("energy_curves.csv, all held, one wrong", "energy_curves.csv", holds_all=True),
)


def measure(markets: int = 10_000, checks: int = 100) -> Result:
    """Time one list from windows in memory, against assessing them with batched NumPy."""
    rng, dates = np.random.default_rng(0), 90
    prices = 100 + rng.normal(size=(markets, dates)).cumsum(axis=1)
    market, day = np.divmod(np.arange(prices.size), dates)
    panel = Panel.of(market, day, np.zeros_like(day), prices.ravel())
    past = past_of(panel, build_track(panel), dates - 1, dates - 1)
    past, model = replace(past, values=rng.lognormal(size=markets)), past.common_method.model
    verified = rng.random(prices.size) < checks / markets
    exposures = CheckedMorning(next(past.mornings()), panel, verified).exposures
    windows = np.array_split(prices[:, -model.window :], max(1, markets // BATCH))
    return Result(
        f"Plan {checks} checks over {markets:,} markets; assess them in NumPy",
        timed(lambda: plan_day(exposures, [], {}, Budget(checks), rng), 5),
        timed(lambda: [batched_numpy(batch, model) for batch in windows], 3),
        most=1,
    )


def results() -> list[Result]:
    return [measure()]


def past_of(panel: Panel, track: Track, first: int, last: int) -> Past:
    methods, method_of = [Settings().default_method], np.zeros(len(track.market), np.int64)
    return Past(panel, track, methods, method_of, None, Liveness(panel, track), first, last)


def read_panel(path: Path) -> Panel:
    table = pl.read_csv(path, try_parse_dates=True, schema_overrides={"contract": pl.String})
    labels = table["contract"] if "contract" in table.columns else pl.Series([""] * table.height)
    codes = {label: contract_code(label) if label else NO_CONTRACT for label in labels.unique()}
    return Panel.of(
        table["market"].rank("dense").to_numpy().astype(np.int64) - 1,
        table["date"].to_physical().to_numpy(),
        labels.replace_strict(codes).to_numpy(),
        table["settle"].to_numpy(),
    )


def every_contract(panel: Panel) -> Track:
    market = np.repeat(np.arange(len(panel.offsets) - 1), np.diff(panel.offsets))
    market, follows = np.unique(np.c_[market, panel.contract], axis=0).T.copy()
    return build_track(panel, market, follows.astype(np.int32))


def periods(case: Case, folder: Path, half: str, most: int) -> Iterator[Past]:
    """A stretch from each year of a half of the file. Together they cover each season once."""
    panel = read_panel(folder / case.file)
    track = every_contract(panel) if case.holds_all else build_track(panel)
    last_year = (to_date(int(panel.day.max())) + timedelta(days=7)).year - 1  # the last whole one
    years = range(case.first_year, last_year + 1)
    years = years[: len(years) // 2] if half == "first" else years[len(years) // 2 :]
    days = 365 // len(years)
    for turn, year in enumerate(years[:most]):
        first = to_day(date(year, 1, 1)) + turn * days
        past = past_of(panel, track, first, first + days - 1)
        if case.has_positions:
            entries = past.latest(np.arange(len(track.market)), first)
            moves = np.where(entries >= 0, mean_moves(panel, track, np.maximum(entries, 0)), np.nan)
            sizes = np.random.default_rng(year).lognormal(size=len(moves))
            past = replace(past, values=sizes / np.where(moves > 0, moves, np.nan))
        yield past


@dataclass
class CountingTriples:
    """A policy that also counts how often errors are listed in threes, and how often alone."""

    policy: Policy
    rng: np.random.Generator
    together: int = 0
    alone: int = 0

    def __call__(self, morning: CheckedMorning) -> Turn:
        turn, live = self.policy(morning), morning.live
        fresh = np.flatnonzero((live.day == morning.day) & (live.value * live.mean_move > 0))
        if len(fresh) >= 3:
            series = np.ravel([self.rng.choice(fresh, 3, replace=False) for _ in range(TRIPLES)])
            moves = SMALLEST * (LARGEST / SMALLEST) ** self.rng.random(len(series))
            size = moves * live.mean_move[series] * self.rng.choice((-1, 1), len(series))
            trial = np.arange(len(series)) // 3
            self.together += turn.is_listed(PlantedErrors(trial, series, size)).sum()
            self.alone += turn.is_listed(PlantedErrors.alone(series, size)).sum()
        return turn


def row_of(case: Case, pasts: Iterator[Past]) -> str:
    # The errors have their own generator, so that a changed policy still meets the same ones.
    (rng, planting), sums, triples = np.random.default_rng(0).spawn(2), {}, np.zeros(2)
    for past in pasts:
        evidence, series = PastEvidence(past, DEFAULT_FLAG_RATE, b"benchmark"), len(past.method_of)
        policies = {("exposure", 10): LivePlanner(Budget(10, 0, 1), None, rng, is_attacked=False)}
        for checks in BUDGETS:
            ours = LivePlanner(Budget(checks), evidence, rng, False, case.moves_whole_curve)
            rules = {"ours": ours, **rules_of_thumb(checks, series)}
            wanted = rules if checks == 10 else ("ours", *MOVE_RULES)
            policies |= {(name, checks): rules[name] for name in wanted}
        counting = policies["ours", 10] = CountingTriples(policies["ours", 10], rng)
        found = replay(evidence, policies, planting, seeks_largest=case.has_positions)
        triples += counting.together, counting.alone
        for name in policies:
            left, largest = found.money_left(name), found.largest_unlisted(name)
            sums[name] = sums.get(name, 0) + np.array([left, largest, found.cut(name), 1])
    left, largest, cut = ({n: total[at] / total[3] for n, total in sums.items()} for at in range(3))

    def beside_rules(figure: dict[tuple[str, int], float], checks: int) -> tuple[float, float]:
        return figure["ours", checks], min(figure[name, checks] for name in MOVE_RULES)

    cells = [
        f"{ours:.2%}, {rule:.1%}, **{ours / rule:.2f}**"
        for ours, rule in (beside_rules(left, checks) for checks in BUDGETS)
    ]
    ours, rule = beside_rules(largest, 10)
    best_cut = max(cut[name, 10] for name in rules_of_thumb(10, 0))
    cells += [f"{triples[0] / triples[1]:.2f}", f"{ours / rule:.2f}" if rule else ""]
    return " | ".join(["", case.name, *cells, f"{cut['exposure', 10] / best_cut:.2f}", ""]).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--half", choices=("first", "second"), default="second")
    parser.add_argument("--years", type=int, default=100, help="only the half's first years")
    parser.add_argument("--rows", type=int, nargs="+", default=range(len(CASES)))
    given = parser.parse_args()
    if given.folder is None:
        print(measure())
        return
    print("| Data | Ten checks | Three checks | In threes | Largest unlisted | Exposure cut |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for case in (CASES[at] for at in given.rows):
        print(row_of(case, periods(case, given.folder, given.half, given.years)), flush=True)


if __name__ == "__main__":
    main()
