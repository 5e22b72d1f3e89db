"""The demo's list shows each kind of evidence at work."""

import shutil
from contextlib import closing

from settlewatch.context import Context
from settlewatch.reports.daylist import read_list
from settlewatch.settings.load import DEFAULT_FILE, load_settings
from settlewatch.store.migrate import open_store


def test_the_demo_finds_its_faults_and_one_through_related_markets_alone(demo_folder, tmp_path):
    folder = shutil.copytree(demo_folder, tmp_path / "demo")
    with closing(open_store(str(folder / "settlewatch.db"))) as store:
        found = read_list(Context(load_settings(folder / DEFAULT_FILE), store))
    leading = {item["market"]: item for item in found.items[:5][::-1]}
    assert {"COCOA", "GOLD", "LUMBER", "US10Y"} <= leading.keys()
    assert set(leading["US10Y"]["witnesses"]) <= {"US2Y", "US30Y", "BUND", "GILT"}
    assert leading["US10Y"]["expected"] > leading["US10Y"]["settle"]
