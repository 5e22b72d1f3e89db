"""Many cycles beside scrapes, pages and checks. SETTLEWATCH_FULL_TESTS=1 makes it 2,000."""

import functools
import gc
import json
import statistics
import sys
from datetime import UTC, datetime, time, timedelta
from pathlib import Path

import httpx
import psutil

from settlewatch.service.daemon import serving
from settlewatch.service.tokens import ANALYST, create_token
from settlewatch.signatures import Signature
from tests.desks import Office, simulated
from tests.service.daemons import IS_FULL, Process, drop
from tests.service.runners import running

DAYS = 400 if IS_FULL else 8
CYCLES_A_DAY = 5


def soak(database):
    office = Office(Path.cwd(), database)
    prices = simulated(markets=10, dates=150 + DAYS)
    days = prices.partition_by("date", maintain_order=True)
    office.load(prices.filter(prices["date"] < days[150]["date"][0]))
    token = create_token(office.context, "ana", ANALYST, Signature("ana"))
    headers, samples = {"Authorization": f"Bearer {token}"}, []
    with (
        running(office) as runner,
        serving(runner, "127.0.0.1:0") as url,
        httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=60) as client,
    ):
        for day in days[150:]:
            date = day["date"][0]
            office.now = datetime.combine(date + timedelta(days=1), time(8), UTC)
            drop(office.folder / "inbox", f"{date}.csv", day)
            for number in range(CYCLES_A_DAY):
                runner.tick()
                visit(client, day.row(2 * number, named=True), corrects=number == 0)
                office.wait(minutes=1)
            samples.append(measure(collects=len(samples) + 1 in (DAYS // 2, DAYS)))
    Path("samples.json").write_text(json.dumps(samples))


def visit(client, price, corrects):
    check = {"market": price["market"], "date": str(price["date"]), "contract": price["contract"]}
    if corrects:
        check |= {"price": price["settle"] * 1.001, "insists": True}
    client.post("/api/v1/checks", json=check).raise_for_status()
    for path in ("/metrics", "/-/ready", "/"):
        client.get(path).raise_for_status()


def measure(collects):
    """Garbage is collected only twice, so that resident memory shows what the daemon would hold."""
    process = psutil.Process()
    sample = {
        "megabytes": process.memory_info().rss / 1e6,
        "files": process.num_fds(),
        "threads": process.num_threads(),
    }
    if collects:
        empty_bounded_caches()
        gc.collect()
        sample["objects"] = sys.getallocatedblocks()
    return sample


def empty_bounded_caches():
    """The file reader remembers the dates that it has parsed, up to a limit, which is no leak."""
    kind = type(functools.lru_cache(len))
    for each in gc.get_objects():
        if type(each) is kind and each.cache_info().maxsize is not None:
            each.cache_clear()


def test_memory_and_open_files_stay_flat(tmp_path, database):
    child = Process(tmp_path, soak, database)
    assert child.wait(3600) == 0, child.err
    samples = json.loads((tmp_path / "samples.json").read_text())
    quarter = len(samples) // 4

    def growth(name):
        early, late = samples[quarter : 2 * quarter], samples[-quarter:]
        levels = [statistics.median(s[name] for s in part if name in s) for part in (early, late)]
        print(f"{name}: {levels[0]:.1f} in the second quarter, {levels[1]:.1f} in the last")
        return levels[1] - levels[0]

    megabytes, files, threads, objects = map(growth, ("megabytes", "files", "threads", "objects"))
    assert megabytes < 15
    # A pool may open one more connection, and idle workers come and go.
    assert files <= 2
    assert threads <= 2
    assert objects < 5000
