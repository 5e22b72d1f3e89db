from tests.service.daemons import drop, recent_prices, run_command

BAD_FILE = "market,contract,date,settle\nGOLD,2024-08,2024-06-12,twelve\n"


def test_an_empty_store_says_how_to_load_prices(tmp_path):
    assert "`settlewatch ingest FILE`" in run_command(tmp_path, "run", "--once").out


def test_it_says_what_happened_and_what_to_run_next(tmp_path):
    drop(tmp_path / "inbox", "history.csv", recent_prices())
    first = run_command(tmp_path, "run", "--once").out
    assert "Read 720 new or revised prices" in first
    assert "Watching 3 markets (3 ok)" in first
    assert "10 prices to verify: see `settlewatch plan`" in first
    assert "No new prices" in run_command(tmp_path, "run", "--once").out


def test_a_refused_file_fails_one_run_and_then_only_warns(tmp_path):
    drop(tmp_path / "inbox", "bad.csv", BAD_FILE)
    drop(tmp_path / "inbox", "good.csv", recent_prices())
    first = run_command(tmp_path, "run", "--once", status=1)
    assert "settlewatch plan" in first.out
    assert "bad.csv" in first.err.partition("Error:")[2]
    assert "Warning" not in first.out

    assert "bad.csv" in run_command(tmp_path, "run", "--once").out.partition("Warning:")[2]
    drop(tmp_path / "inbox", "bad.csv", BAD_FILE)
    run_command(tmp_path, "run", "--once", status=1)
    (tmp_path / "inbox" / "bad.csv").unlink()
    assert "Warning" not in run_command(tmp_path, "run", "--once").out


def test_a_failing_source_fails_every_run_but_not_the_others(tmp_path):
    (tmp_path / "settlewatch.yaml").write_text("sources: [{name: vendor, folder: unmounted}]")
    drop(tmp_path / "inbox", "good.csv", recent_prices())
    for _ in range(2):
        failed = run_command(tmp_path, "run", "--once", status=1)
        assert "source vendor failed" in failed.err
        assert "Watching 3 markets" in failed.out


def test_positions_that_can_no_longer_be_read_fail_the_run(tmp_path):
    (tmp_path / "settlewatch.yaml").write_text("positions: held.csv\npoint_values: {M000000: 1}")
    drop(tmp_path, "held.csv", "market,position\nM000000,5\n")
    drop(tmp_path / "inbox", "good.csv", recent_prices())
    run_command(tmp_path, "run", "--once")
    drop(tmp_path, "held.csv", "market,position\nM000000,five\n")
    assert "held.csv" in run_command(tmp_path, "run", "--once", status=1).err


def test_it_says_why_markets_that_end_early_are_left_out(tmp_path):
    drop(tmp_path / "inbox", "history.csv", recent_prices())
    drop(tmp_path / "inbox", "old.csv", "market,date,settle\nOLD,2020-01-06,5\n")
    out = run_command(tmp_path, "run", "--once").out
    assert "(3 ok, 1 stopped)" in out
    assert "Stopped means more than 5 weekdays behind" in out
