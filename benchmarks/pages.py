"""Time the pages and the API of a running daemon, with 10,000 markets against 100.

Run `python -m benchmarks.pages`. The two daemons are asked in turns, so both meet the same noise.
"""

import itertools
import signal
import socket
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from benchmarks.harness import COMMAND, Result, load_history, run, settled, timed

SIZES = (10_000, 100)
DATES = 250
REPEATS = 31
MOST_RATIO = 3

PAGES = (
    "/",
    "/markets",
    "/markets?q=m0000&sort=name",
    "/market?name=M000050",
    "/price?market=M000050&date=2024-05-08",
    "/list",
    "/audit",
)
ROUTES = ("/api/v1/plan", "/api/v1/summary", "/api/v1/exposure", "/api/v1/prices?market=M000050")


@dataclass
class Daemon:
    folder: Path
    process: subprocess.Popen[bytes]
    client: httpx.Client

    def __post_init__(self) -> None:
        self._markets = itertools.count()

    def get(self, path: str) -> float:
        return 1000 * timed(lambda: self.client.get(path).raise_for_status())

    def confirm_and_get(self, path: str) -> float:
        """A check outdates what the daemon has kept, and an analyst sees a page after each."""
        check = {"market": f"M{next(self._markets):06d}", "date": "2024-05-08"}
        post = timed(lambda: self.client.post("/api/v1/checks", json=check).raise_for_status())
        return 1000 * post + self.get(path)

    def correct_and_get(self, path: str) -> float:
        """A correction also changes the evidence of related markets."""
        market = f"M{next(self._markets):06d}"
        price = self.client.get(f"/api/v1/prices?market={market}").json()
        price = (price["prices"] if isinstance(price, dict) else price)[0]
        check = {key: price[key] for key in ("market", "contract", "date")}
        check["price"] = round(price["settle"] * 1.001, 6)
        post = timed(lambda: self.client.post("/api/v1/checks", json=check).raise_for_status())
        return 1000 * post + self.get(path)

    def cycles_with_work(self) -> int:
        with closing(sqlite3.connect(self.folder / "settlewatch.db")) as store:
            return store.execute("SELECT count(*) FROM cycles WHERE windows > 0").fetchone()[0]

    def pages_during_cycle(self, day: int) -> list[float]:
        """A new day's prices arrive for every market, and a reload starts the cycle at once."""
        before, name = self.cycles_with_work(), f"day{day}.csv"
        settled(self.folder / name).rename(self.folder / "inbox" / name)
        self.process.send_signal(signal.SIGHUP)
        times: list[float] = []
        while not times or self.cycles_with_work() == before:
            times += [self.get(path) for path in PAGES]
        return times


def measure() -> Iterator[Result]:
    with ExitStack() as cleanup:
        daemons = [cleanup.enter_context(_running(markets)) for markets in SIZES]

        def compare(
            work: str, ask: Callable[[Daemon, str], float], path: str, most: float
        ) -> Result:
            turns = [[ask(daemon, path) for daemon in daemons] for _ in range(REPEATS)]
            large, small = map(statistics.median, zip(*turns, strict=True))
            return Result(work, large, small, most, "ms")

        yield compare("Confirm, then the fresh page", Daemon.confirm_and_get, "/", 2)
        yield compare("Correct, then the fresh page", Daemon.correct_and_get, "/", 2)
        for path in (*PAGES, *ROUTES):
            yield compare(path, Daemon.get, path, MOST_RATIO)

        large, small = (
            [ms for day in range(3) for ms in daemon.pages_during_cycle(day)] for daemon in daemons
        )
        for name, summary in (("median", statistics.median), ("slowest", max)):
            yield Result(
                f"pages during a cycle, {name}", summary(large), summary(small), MOST_RATIO, "ms"
            )


@contextmanager
def _running(markets: int) -> Iterator[Daemon]:
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        token, address = _prepare(folder, markets), _free_address()
        command = [COMMAND, "run", "--listen", address]
        process = cleanup.enter_context(subprocess.Popen(command, cwd=folder))
        cleanup.callback(process.terminate)
        headers = {"Authorization": f"Bearer {token}"}
        client = cleanup.enter_context(
            httpx.Client(base_url=f"http://{address}", headers=headers, timeout=60, trust_env=False)
        )
        while not _is_ready(client):
            if process.poll() is not None:
                raise RuntimeError("the daemon did not start")
            time.sleep(0.2)
        for path in PAGES:
            client.get(path).raise_for_status()
        yield Daemon(folder, process, client)


def _prepare(folder: Path, markets: int) -> str:
    """A store with a position in every market, and its analyst's token."""
    load_history(folder, markets, DATES)
    held = "".join(f"M{number:06d},{1 + number % 50},100\n" for number in range(markets))
    (folder / "positions.csv").write_text(f"market,position,point_value\n{held}")
    (folder / "settlewatch.yaml").write_text("positions: positions.csv\nlog: {level: error}\n")
    run(folder, COMMAND, "run", "--once")
    command = [COMMAND, "token", "create", "benchmark"]
    return (
        subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout.decode().strip()
    )


def _free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def _is_ready(client: httpx.Client) -> bool:
    try:
        return client.get("/-/ready").is_success
    except httpx.ConnectError:
        return False


if __name__ == "__main__":
    print(f"{'':<56}{SIZES[0]:>9,}{SIZES[1]:>9,} markets")
    for result in measure():
        print(result, flush=True)
