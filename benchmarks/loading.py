"""`ingest` beside the databases' own loaders, and the first backfill beside the script."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import script
from benchmarks.harness import COMMAND, LAST_DATE, Result, run, time_command, timed
from settlewatch.analysis.simulation import simulate_prices
from tests.servers import running_postgres

_KEYED = (
    "CREATE TABLE p (market text, contract text, date date, settle double precision,"
    " PRIMARY KEY (market, date, contract))"
)
_SCRIPT_MARKETS = 12


def ingest(folder: Path, scale: float) -> Iterator[Result]:
    for markets in (20, round(1000 * scale)):
        home = folder / f"ingest{markets}"
        home.mkdir()
        prices = simulate_prices(markets, 1000, LAST_DATE, np.random.default_rng(0))
        prices.write_csv(home / "prices.csv")
        rows, is_large = f"{prices.height:,} rows", markets > 20

        shell = f"{_KEYED};\n.import --csv --skip 1 prices.csv p\n"
        other = timed(lambda: run(home, "sqlite3", "shell.db", stdin=shell))  # noqa: B023
        ours = time_command(home, "ingest", "prices.csv")
        yield Result(f"ingest {rows}, SQLite / .import", ours, other, 1.5 if is_large else None)

        with running_postgres() as server:
            (home / "settlewatch.yaml").write_text(f"database: {server.new_database()}")
            psql = [server.programs / "psql", "-v", "ON_ERROR_STOP=1", server.new_database()]
            copy = f"{_KEYED};\n\\copy p FROM prices.csv CSV HEADER\n"
            other = timed(lambda: run(home, *psql, stdin=copy))  # noqa: B023
            ours = time_command(home, "ingest", "prices.csv")
        yield Result(f"ingest {rows}, PostgreSQL / \\copy", ours, other, 3 if is_large else None)


def backtest(folder: Path, generics: Path) -> Iterator[Result]:
    """A year with planted errors, beside the first cycle on the whole file."""
    home = folder / "backtest"
    home.mkdir()
    run(home, COMMAND, "ingest", generics)
    first_cycle = time_command(home, "run", "--once")
    yield Result(
        "backtest of a year / the file's backfill", time_command(home, "backtest"), first_cycle, 20
    )


def backfill(folder: Path, real_prices: Path | None) -> Iterator[Result]:
    """The script is timed on its first few markets, without its imports."""
    home = folder / "backfill"
    home.mkdir()
    if real_prices is None:
        simulate_prices(100, 4300, LAST_DATE, np.random.default_rng(1)).write_csv(home / "p.csv")
    run(home, COMMAND, "ingest", real_prices or "p.csv")
    ours, database = time_command(home, "run", "--once"), home / "settlewatch.db"
    with sqlite3.connect(database) as connection:
        windows = connection.execute("SELECT count(loss) FROM assessments").fetchone()[0]
        in_cycle = connection.execute("SELECT seconds FROM cycles").fetchone()[0]
    counts: list[int] = []
    other = timed(lambda: counts.append(script.backfill(database, home / "r.db", _SCRIPT_MARKETS)))
    name = f"backfill {windows:,} {'real' if real_prices else 'simulated'} windows"
    each = 1e6 * other / counts[0]
    yield Result(f"{name} / script", 1e6 * in_cycle / windows, each, 1 / 20, "µs")
    yield Result("  the same with the process's start", 1e6 * ours / windows, each, None, "µs")
