import csv
import json
import re
import shlex
from pathlib import Path

import pytest

from settlewatch.cli.main import main

MANUAL = Path(__file__).parents[2] / "docs" / "feeds.md"
PRICES = "market,date,settle,volume\nCL,2024-01-18,74.5,1\nCL,2024-01-19,{},1\nCL,2024-01-22,.,0\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def invoke(line, status=0):
        with pytest.raises(SystemExit) as ended:
            main(shlex.split(line))
        output = capsys.readouterr()
        assert ended.value.code == status, output.err
        return output.err if status else output.out

    return invoke


def stored(run, options=""):
    rows = json.loads(run(f"prices --format json {options}"))
    return [(row["market"], row["contract"], row["date"], row["settle"]) for row in rows]


def test_the_report_counts_each_fate(run):
    Path("a.csv").write_text(PRICES.format(73))
    Path("b.csv").write_text(PRICES.format(73.25))
    assert run("ingest a.csv").splitlines() == [
        "a.csv: 2 new, 0 unchanged, 0 revised, 1 skipped",
        "  1 skipped: no price",
        "  1 market (CL), 2024-01-18 to 2024-01-19",
    ]
    [report] = json.loads(run("ingest b.csv --format json"))
    assert (report["unchanged"], report["revised"], report["reasons"]) == (1, 1, {"no price": 1})


def test_a_dry_run_explains_and_writes_nothing(run, tmp_path):
    Path("a.csv").write_text(PRICES.format(73))
    output = run("ingest a.csv --dry-run")
    assert re.search(r"settle +settle: '74.5' is 74.5\nvolume +not read", output)
    assert [file.name for file in tmp_path.iterdir()] == ["a.csv"]
    run("ingest a.csv")
    Path("a.csv").write_text(PRICES.format(1))
    assert "1 revised" in run("ingest a.csv --dry-run")
    assert stored(run)[1][3] == 73


def test_a_refused_file_spares_the_others(run):
    Path("bad.csv").write_text(PRICES.format("soon").replace("CL", "NG"))
    Path("good.csv").write_text(PRICES.format(73))
    errors = run("ingest bad.csv absent.csv good.csv", status=1)
    assert "bad.csv, line 3: settle 'soon'" in errors and "absent.csv: cannot be read" in errors
    assert {row[0] for row in stored(run)} == {"CL"}


def test_options_add_to_those_of_the_source(run):
    Path("settlewatch.yaml").write_text(
        "sources:\n- {name: broker, folder: in, date_order: dmy, columns: {settle: Kurs}}\n"
    )
    Path("a.csv").write_text("Tag;Wer;Art;Kurs\n01/02/2024;CL=F;a;7.532\n01/02/2024;NG=F;b;5\n")
    run(
        "ingest a.csv --source Broker --column market=Wer --where Art=a --where Art=c"
        " --alias CL=F=WTI --decimal comma --scale WTI=0.01@2024-02-01 --contract 2024-03"
    )
    assert stored(run) == [("WTI", "2024-03", "2024-02-01", 75.32)]


@pytest.mark.parametrize(
    "options",
    ["--column price=x", "--where x", "--scale 0", "--date-order us", "--source correction"],
)
def test_wrong_usage_names_the_option_and_makes_no_store(run, tmp_path, options):
    assert options.split()[0] in run(f"ingest a.csv {options}", status=2)
    assert not list(tmp_path.iterdir())


def test_vendor_files_with_the_mappings_in_the_manual(run, shared, monkeypatch):
    formats = shared / "data" / "formats"
    documented = dict(
        re.findall(r"settlewatch ingest (\w+)\.csv (--.*)", MANUAL.read_text("utf-8"))
    )
    for entry in csv.DictReader(
        (formats / "INDEX.tsv").read_text("utf-8").splitlines(), dialect="excel-tab"
    ):
        name = entry["file"]
        mapping = next((line for start, line in documented.items() if name.startswith(start)), "")
        assert not (mapping and entry["needs"] == "nothing")
        monkeypatch.setenv("SETTLEWATCH_DATABASE_URL", f"{name}.db")
        if "--column" in mapping:
            assert "The columns are" in run(f"ingest '{formats / name}'", status=1)
        run(f"ingest '{formats / name}' {mapping}")
        found = {row[2:] for row in stored(run)}
        for end in ("first", "last"):
            assert (entry[f"{end}_date"], float(entry[f"{end}_settle"])) in found, name
