"""The commands as a user types them."""

import csv
import io
import json
import subprocess
import sys
from datetime import date

import openpyxl
import pytest

from settlewatch.cli.main import main
from tests.desks import simulated


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as exit:
            main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        assert exit.value.code == status, err
        return json.loads(out) if "json" in arguments else err if status else out

    return run


@pytest.fixture
def loaded(run):
    simulated(["EU-DJ-TELECOM-LARGE", "GOLD", "=SUM(A1)"]).write_csv("prices.csv")
    run("ingest", "prices.csv")
    run("run", "--once")
    return run


def test_from_an_empty_folder_to_a_verified_price(loaded):
    items = loaded("plan", "--format", "json")
    assert len(items) == 10
    item = next(item for item in items if item["reason"] == "exposure" and item["market"] == "GOLD")
    price = item["market"], item["date"], "--contract", item["contract"]
    (before,) = loaded("exposure", "gold", "--format", "json")

    assert "Confirmed GOLD" in loaded("verify", *price, "--by", "ana")
    (confirmed,) = loaded("exposure", "GOLD", "--format", "json")
    assert confirmed["residual_exposure"] < before["residual_exposure"] == confirmed["exposure"]

    loaded("verify", *price, "--price", item["settle"] * 1.01, "--note", "bulletin")
    assert loaded("exposure", "GOLD", "--format", "json")[0]["loss"] != before["loss"]
    newest = loaded("audit", "--format", "json")[0]
    assert (newest["action"], newest["note"]) == ("corrected", "bulletin")
    loaded("withdraw", newest["check_id"])
    assert loaded("exposure", "GOLD", "--format", "json")[0]["loss"] == before["loss"]


@pytest.mark.parametrize(
    ("command", "keys"),
    [
        ("prices", "market contract date settle source"),
        ("plan", "rank market contract date settle reason detail state"),
        (
            "exposure",
            "market contract date status unit attack_size loss residual_loss best_date"
            " best_contract loss_after_best window_loss fixed_loss fixed_best_date"
            " fixed_loss_after_best exposure residual_exposure",
        ),
    ],
)
def test_json_and_csv_have_the_promised_keys(loaded, command, keys):
    rows = loaded(command, "--format", "json")
    assert set(keys.split()) <= rows[0].keys()
    assert date.fromisoformat(rows[0]["date"])
    table = list(csv.DictReader(io.StringIO(loaded(command, "--format", "csv"))))
    assert (len(table), list(table[0])) == (len(rows), list(rows[0]))
    assert not any(cell.startswith("=") for row in table for cell in row.values())


def test_tables_fit_80_columns(loaded):
    loaded("verify", "EU-DJ-TELECOM-LARGE", "2024-06-12", "--note", "a long note " * 20)
    for command in (
        "plan", "exposure", "exposure GOLD", "exposure GOLD --history", "prices", "audit",
        "prices GOLD --revisions", "alerts --history", "--help",
    ):  # fmt: skip
        assert max(map(len, loaded(*command.split()).splitlines())) <= 80, command


def test_a_script_cannot_record_a_wild_correction_by_accident(loaded):
    price = "verify", "GOLD", "2024-06-12", "--price"
    settle = loaded("prices", "GOLD", "--from", "2024-06-12", "--format", "json")[0]["settle"]
    assert "--yes" in loaded(*price, settle * 100, status=1)
    loaded(*price, settle * 100, "--yes")
    assert "Corrected" in loaded(*price, settle)


def test_items_can_be_deferred_and_the_list_signed_off(loaded):
    assert "10 open" in loaded("sign-off", status=1)
    for rank in range(1, 11):
        loaded("defer", rank, "--note", "holiday")
    loaded("sign-off", "--by", "bo")
    assert "Signed off by bo" in loaded("plan")


def test_an_item_is_deferred_by_its_price_wherever_it_stands(loaded):
    item = loaded("plan", "--format", "json")[-1]
    price = item["market"].lower(), item["date"], "--contract", item["contract"]
    assert f"{item['market']} on {item['date']}" in loaded("defer", *price, "--note", "holiday")
    after = loaded("plan", "--format", "json")
    assert [each["id"] for each in after if each["state"] == "deferred"] == [item["id"]]
    assert "no such price" in loaded("defer", "GOLD", "2020-01-02", "--note", "x", status=1)
    assert "a market and a date" in loaded("defer", "GOLD", "--note", "x", status=2)


def test_positions_without_point_values_give_a_reason_and_no_all_clear(loaded, tmp_path, capsys):
    (tmp_path / "settlewatch.yaml").write_text("positions: {GOLD: 10}")
    assert "GOLD (no point value)" in " ".join(loaded("run", "--once").split())
    with pytest.raises(SystemExit):
        main(["plan"])
    out, err = capsys.readouterr()
    assert out.count("Drawn at random") == 1 and "GOLD (no point value)" in " ".join(err.split())


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("exposure GLD", 1, "did you mean GOLD?"),
        ("exposure GOLD --date 1999-01-01", 1, "no prices up to"),
        ("exposure --date yesterday", 2, "not a date"),
        ("plan --date 2001-01-01", 1, "no list"),
        ("plan --format xml", 2, "xml"),
        ("verify GOLD 2024-06-09", 1, "no price on"),
        ("withdraw 99999999999", 1, "no check"),
        ("run --listen nowhere", 2, "address"),
        ("--config absent.yaml plan", 1, "absent.yaml"),
    ],
)
def test_a_mistake_gets_a_message_and_a_status(loaded, monkeypatch, arguments, status, words):
    monkeypatch.setenv("SETTLEWATCH_CONFIG", "")
    assert words in loaded(*arguments.split(), status=status)


def test_a_command_in_the_wrong_folder_says_so_and_creates_nothing(run, tmp_path):
    assert "no store" in run("plan", status=1)
    assert list(tmp_path.iterdir()) == []


def test_init_writes_valid_settings_and_never_overwrites(run, tmp_path):
    run("init")
    assert "is valid" in run("check-config")
    (tmp_path / "settlewatch.yaml").write_text("positions: absent.csv")
    assert "exists" in run("init", status=1)
    assert "absent.csv" in run("check-config", status=1)


def test_the_demo_finds_the_faults_that_it_planted(run, demo_folder, monkeypatch):
    monkeypatch.chdir(demo_folder)
    items = run("plan", "--format", "json") + run("plan", "--overflow", "--format", "json")
    faults = {(item["market"], item["fault"]) for item in items}
    assert {("COCOA", "factor"), ("LUMBER", "stale"), ("GOLD", "contract")} <= faults
    assert "GILT" in next(item["witnesses"] for item in items if item["market"] == "US10Y")
    assert "CRUDE" in [alert["market"] for alert in run("alerts", "--format", "json")]
    assert "not empty" in run("demo", "--once", "--dir", ".", status=1)


@pytest.mark.parametrize("command", ["plan", "exposure", "prices GOLD", "deliveries"])
def test_commands_that_only_read_do_not_load_the_slow_libraries(loaded, command):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "settlewatch", *command.split()],
        capture_output=True, text=True, check=True,
    )  # fmt: skip
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "sqlalchemy" in imported
    assert not imported & {"numba", "polars", "pandas", "scipy", "alembic", "fastapi"}


def test_the_audit_trail_as_a_workbook_keeps_a_note_as_text(loaded):
    loaded("verify", "GOLD", "2024-06-12", "--note", "00123")
    command = [sys.executable, "-m", "settlewatch", "audit", "--format", "xlsx"]
    workbook = openpyxl.load_workbook(io.BytesIO(subprocess.check_output(command)))
    headings, newest = list(workbook.active.values)[:2]
    assert dict(zip(headings, newest, strict=True))["note"] == "00123"


def test_a_misspelt_position_is_pointed_out(loaded, tmp_path):
    (tmp_path / "settlewatch.yaml").write_text("positions: {GLOD: 5}")
    assert "GLOD (GOLD?)" in loaded("exposure", "nowhere", status=1)
