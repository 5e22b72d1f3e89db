"""`python -m benchmarks [PART ...] [--scale 0.1] [--prices FILE]`"""

import argparse
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from benchmarks import daily, growth, kernel, loading, pages, planner, results
from benchmarks.harness import COMMAND, Result, run

_REAL_PRICES = Path(__file__).resolve().parents[2] / "shared/data/futures/prices.csv"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="by default all, which needs 10 GB of disk")
    parser.add_argument("--scale", type=float, default=1.0, help="shrinks the large stores")
    parser.add_argument("--prices", type=Path, default=_REAL_PRICES, help="real prices to backfill")
    asked = parser.parse_args()
    real = asked.prices.resolve() if asked.prices.exists() else None

    with tempfile.TemporaryDirectory(prefix="settlewatch-bench-") as name:
        folder = Path(name)
        parts: dict[str, Callable[[], Iterable[Result]]] = {
            "kernel": kernel.results,
            "planner": planner.results,
            "ingest": lambda: loading.ingest(folder, asked.scale),
            "backfill": lambda: loading.backfill(folder, real),
            "backtest": lambda: (
                loading.backtest(folder, real.with_name("generics.csv")) if real else ()
            ),
            "day": lambda: daily.usual_day(folder, asked.scale),
            "larger": lambda: daily.larger_days(folder, asked.scale),
            "analyses": lambda: growth.analyses(folder),
            "files": lambda: growth.files(folder),
            "results": lambda: results.exports(folder, asked.scale),
            "pages": pages.measure,
        }
        if unknown := set(asked.parts) - parts.keys():
            parser.error(f"no part {', '.join(unknown)}; there are {', '.join(parts)}")
        run(folder, COMMAND, "demo", "--once")  # compiles the numerical code
        print(f"{'Work / baseline':<56}{'ours':>9}{'baseline':>9}{'ratio':>13}")
        for part in asked.parts or parts:
            for result in parts[part]():
                print(result, flush=True)


main()
