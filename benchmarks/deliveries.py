"""How often clean deliveries are held, and how often planted faults are.

    python -m benchmarks.deliveries PRICES.csv [--since 2000-01-01] [--plants 150]

The file is sent as one delivery a day. On some days a faulty copy is first tried in its place, and
rolled back.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from settlewatch.context import Context
from settlewatch.days import to_date, to_day
from settlewatch.feeds.files import read_file
from settlewatch.feeds.reading import Reading
from settlewatch.prices.intake import Receipt, ingest
from settlewatch.settings.feeds import ReadOptions
from settlewatch.settings.schema import Settings
from settlewatch.store.migrate import open_store

Plant = Callable[[pl.DataFrame, pl.DataFrame, np.random.Generator], pl.DataFrame | None]

_FEWEST_CONTRACTS = 5


def wrong_unit(today: pl.DataFrame, _: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    return today.with_columns(pl.col("settle") * random.choice([0.001, 0.01, 0.1, 10, 100, 1000]))


def sent_again(today: pl.DataFrame, before: pl.DataFrame, _: np.random.Generator) -> pl.DataFrame:
    return before.with_columns(day=pl.lit(today["day"][0], pl.Int32))


def shifted(
    today: pl.DataFrame, _: pl.DataFrame, random: np.random.Generator
) -> pl.DataFrame | None:
    """One curve's prices move by a contract, either way, and the contract left over is dropped."""
    long = today.filter(pl.len().over("market") >= _FEWEST_CONTRACTS)["market"].unique().sort()
    if long.is_empty():
        return None
    is_it = pl.col("market") == random.choice(long)
    moved = pl.col("settle").shift(int(random.choice([-1, 1]))).over("market")
    today = today.sort("market", "contract")
    return today.with_columns(settle=pl.when(is_it).then(moved).otherwise("settle")).drop_nulls(
        "settle"
    )


def swapped(
    today: pl.DataFrame, _: pl.DataFrame, random: np.random.Generator
) -> pl.DataFrame | None:
    names = today["market"].unique().sort()
    if len(names) < 2:
        return None
    one, other = random.choice(names, 2, replace=False).tolist()
    return today.with_columns(pl.col("market").replace({one: other, other: one}))


PLANTS: tuple[Plant, ...] = (wrong_unit, sent_again, shifted, swapped)


def measure(context: Context, prices: Reading, plants: int, seed: int) -> None:
    random = np.random.default_rng(seed)
    days = [
        replace(prices, name=str(to_date(table["day"][0])), path=None, prices=table, skipped={})
        for table in prices.prices.sort("day").partition_by("day")
    ]
    tried, caught, held, begin = Counter[str](), Counter[str](), list[Receipt](), 0
    chosen = random.choice(np.arange(30, len(days)), plants, replace=False)
    for end in [*np.sort(chosen).tolist(), len(days)]:
        held += [each for each in ingest(context, days[begin:end]) if each.notices]
        begin = end
        for plant in PLANTS if end < len(days) else ():
            wrong = plant(days[end].prices, days[end - 1].prices, random)
            if wrong is not None:
                [receipt] = ingest(context, [replace(days[end], prices=wrong)], dry_run=True)
                tried[plant.__name__] += 1
                caught[plant.__name__] += len(receipt.notices) == 1
    print(
        f"{len(held)} of {len(days):,} real deliveries were held or questioned, in whole or in part"
    )
    for receipt in held:
        print(f"  {receipt.file}: {' '.join(receipt.notices)}")
    for name, count in tried.items():
        print(f"{name}: {caught[name]} of {count} became one incident")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--since", type=date.fromisoformat, default=date(2000, 1, 1))
    parser.add_argument("--plants", type=int, default=150, help="Days on which faults are tried.")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    prices = read_file(given.file, ReadOptions(), today=date.max, quoting={})
    prices = replace(prices, prices=prices.prices.filter(pl.col("day") >= to_day(given.since)))
    with TemporaryDirectory() as folder, closing(open_store(f"{folder}/store.db")) as store:
        measure(Context(Settings(), store), prices, given.plants, given.seed)
    print(f"{time.process_time():.0f} s of CPU time")


if __name__ == "__main__":
    main()
