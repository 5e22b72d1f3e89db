"""The rules, on written-out series and on what a real desk serves over simulated days."""

import json
from collections import defaultdict
from datetime import UTC, date, datetime, timedelta

import polars as pl
import yaml

from tests.deploy.monitoring import DEPLOY, RULES, run_tool
from tests.desks import simulated
from tests.service.daemons import drop
from tests.service.runners import running, scrape

STEP = timedelta(hours=6)
PRICES = simulated(markets=["GOLD", "ZINC", "CORN"], dates=150, last_date=date(2024, 6, 28))


def test_the_written_cases():
    run_tool("promtool", "test", "rules", DEPLOY / "prometheus/rules.test.yml")


def live_through(office, days, is_delivered):
    """Scrapes from Thursday on, with each day's prices in overnight and each list worked off."""
    office.configure("schedule: '0 */6 * * 1-5'\nsources: [{name: vendor, folder: vendor}]")
    office.now, delivered, scrapes = datetime(2024, 6, 13, 12, tzinfo=UTC), date.min, []
    (office.folder / "vendor").mkdir()
    with running(office) as runner:
        for _ in range(timedelta(days=days) // STEP):
            yesterday = office.now.date() - timedelta(days=1)
            fresh = PRICES.filter(pl.col("date").is_between(delivered, yesterday, "right"))
            for market, folder in (("GOLD", "inbox"), ("ZINC", "inbox"), ("CORN", "vendor")):
                if fresh.height and is_delivered(market, yesterday):
                    drop(
                        office.folder / folder,
                        f"{market} {yesterday}.csv",
                        fresh.filter(market=market),
                    )
            delivered = yesterday
            if office.now.weekday() < 5:
                runner.tick()
                for item in office.items():
                    if item["state"] == "open":
                        office.check(item)
            scrapes.append((office.now, scrape(runner)))
            office.now += STEP
    return scrapes


def replay(scrapes, folder, expected):
    """`expected` maps a query to its labels and values at the end. Promtool starts at time 0."""
    series = defaultdict(lambda: ["_"] * len(scrapes))
    for at, (_, found) in enumerate(scrapes):
        for name, labels, value, *_ in [*found.samples, ("up", {}, 1)]:
            labels = {"job": "settlewatch", "instance": "a", **labels}
            shift = scrapes[0][0].timestamp() if name.endswith("timestamp_seconds") else 0
            selector = ",".join(f"{key}={json.dumps(text)}" for key, text in labels.items())
            series[f"{name}{{{selector}}}"][at] = f"{value - shift:f}"
    end = f"{(scrapes[-1][0] - scrapes[0][0]).total_seconds():.0f}s"
    case = {
        "interval": "6h",
        "input_series": [{"series": s, "values": " ".join(values)} for s, values in series.items()],
        "promql_expr_test": [
            {
                "expr": query,
                "eval_time": end,
                "exp_samples": [{"labels": key, "value": value} for key, value in samples.items()],
            }
            for query, samples in expected.items()
        ],
    }
    document = {"rule_files": [str(RULES)], "evaluation_interval": "6h", "tests": [case]}
    (folder / "case.yml").write_text(yaml.safe_dump(document))
    run_tool("promtool", "test", "rules", folder / "case.yml")


def test_a_first_load_and_a_weekend_bring_only_the_working_days_lists(second_office):
    scrapes = live_through(second_office, 6, lambda market, day: True)
    ever = "sum by (alertname) (count_over_time(ALERTS[30d]))"
    # Thursday, Friday, Monday and Tuesday.
    replay(scrapes, second_office.folder, {ever: {'{alertname="SettlewatchDailyList"}': 4}})


def test_late_data_keeps_alerting_when_the_market_counts_as_stopped(second_office):
    scrapes = live_through(second_office, 14, lambda m, day: m != "CORN" or day.day < 14)
    statuses = [found.by("markets", "status") for _, found in scrapes]
    assert statuses[-1]["stopped"] == 1
    first_late = next(at for at, counts in enumerate(statuses) if counts["stale"])
    firing = 'count_over_time(ALERTS{team="operators",alertstate="firing"}[30d])'
    # At every step but the first, in which it is pending.
    late = {'{alertname="SettlewatchLateData",source="vendor"}': len(scrapes) - first_late - 1}
    replay(scrapes, second_office.folder, {f"sum by (alertname, source) ({firing})": late})
