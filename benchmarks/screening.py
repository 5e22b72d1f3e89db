"""The share of clean prices flagged and of injected errors caught, for each year or range of years.

python -m benchmarks.screening PRICES YEAR[-YEAR]...
"""

import sys
from datetime import date
from pathlib import Path

import numpy as np

from benchmarks.planner import desk_with
from settlewatch.analysis.backtest.run import Period, read_past
from settlewatch.context import Context
from settlewatch.evidence.trial import run_trial

SIZES = (1, 2, 4, 8, 12, 20)


def report(context: Context, years: str) -> None:
    first, _, last = years.partition("-")
    past, _ = read_past(context, Period(date(int(first), 1, 1), date(int(last or first), 12, 31)))
    rng = np.random.default_rng(0)
    rows = run_trial(past.panel, past.track, past.first_day, past.last_day, rng, sizes=SIZES)
    caught = {(row.place, row.error): row.caught for row in rows}
    print(f"{years}: {rows[0].clean_flagged:.3%} of clean prices flagged")
    for place in dict.fromkeys(row.place for row in rows if row.injected):
        shares = "".join(f"{caught[place, f'{size} moves']:>8.1%}" for size in SIZES)
        print(f"  {place:<14}{shares}", flush=True)


def main(prices: str, *periods: str) -> None:
    with desk_with(Path(prices)) as context:
        print("Caught, by moves" + "".join(f"{size:>8}" for size in SIZES))
        for years in periods:
            report(context, years)


if __name__ == "__main__":
    main(*sys.argv[1:])
