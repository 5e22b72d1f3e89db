import os
import sys
import threading
import time
from datetime import timedelta

import pytest

from settlewatch.errors import FeedError
from settlewatch.feeds.reading import Quoting
from settlewatch.feeds.sources import folder
from settlewatch.feeds.sources.poll import offered_keys
from settlewatch.settings.sources import Source
from tests.feeds.readers import listing
from tests.sources.polls import NOW, fetch, poll_of

GOOD = "date,settle\n2024-01-18,74.5\n"


@pytest.fixture
def source(tmp_path):
    return Source(name="inbox", folder=tmp_path)


def put(path, text, age=60):
    path.write_text(text)
    os.utime(path, (time.time() - age,) * 2)


def test_files_are_read_once_and_oldest_first(source, tmp_path):
    put(tmp_path / "a.csv", GOOD, age=10)
    put(tmp_path / "b.csv", GOOD, age=20)
    for name in (".c.csv", "~$d.xlsx", "e.csv.part"):
        put(tmp_path / name, GOOD)
    (tmp_path / "archive").mkdir()
    seen = {}
    assert [item.key for item in fetch(source, seen)] == ["b.csv", "a.csv"]
    assert fetch(source, seen) == []
    assert offered_keys(poll_of(source)) == {"a.csv", "b.csv"}
    assert [item.key for item in fetch(source.model_copy(update={"pattern": "A.*"}))] == ["a.csv"]


def test_a_refused_file_waits_for_a_change_of_itself_or_the_settings(source, tmp_path):
    put(tmp_path / "ZN.csv", "date,settle\n2024-01-18,117'205\n")
    seen = {}
    assert "ZN.csv, line 2" in fetch(source, seen)[0].error
    assert fetch(source, seen) == []
    [item] = fetch(source, seen, quoting={"zn": Quoting("32nds")})
    assert listing(item.reading)[0][3] == 117.640625
    put(tmp_path / "ZN.csv", GOOD)
    assert listing(fetch(source, seen)[0].reading)[0][3] == 74.5


def test_a_fresh_file_is_waited_for_unless_it_grows(source, tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "QUIET_SECONDS", 0.5)
    path, done = tmp_path / "CL.csv", threading.Event()
    path.write_text(GOOD)

    def keep_writing():
        while not done.wait(0.01):
            with path.open("a") as file:
                file.write("\n")

    writer = threading.Thread(target=keep_writing)
    writer.start()
    early = fetch(source)
    done.set()
    writer.join()
    assert (len(early), len(fetch(source))) == (0, 1)


@pytest.mark.skipif(sys.platform != "linux", reason="needs file leases")
def test_a_stalled_writer_keeps_its_file(source, tmp_path):
    put(tmp_path / "CL.csv", "date,settle\n2024-01-18,7")
    with (tmp_path / "CL.csv").open("a"):
        assert fetch(source) == []
    assert len(fetch(source)) == 1


def test_a_missing_folder_fails_the_source(tmp_path):
    with pytest.raises(FeedError, match="No such file"):
        fetch(Source(name="gone", folder=tmp_path / "gone"))


def test_links_that_lead_nowhere_spare_the_other_files(source, tmp_path):
    (tmp_path / "loop.csv").symlink_to("loop.csv")
    (tmp_path / "dangling.csv").symlink_to("nothing.csv")
    put(tmp_path / "CL.csv", GOOD)
    assert [item.key for item in fetch(source)] == ["CL.csv"]


def test_a_file_from_the_future_is_tried_again_on_each_new_date(source, tmp_path):
    put(tmp_path / "CL.csv", "date,settle\n2024-11-22,74.5\n")
    seen, days = {}, [NOW + timedelta(n) for n in range(4)]
    assert "in the future" in fetch(source, seen)[0].error
    assert fetch(source, seen) == []
    assert "in the future" in fetch(source, seen, now=days[1])[0].error
    assert listing(fetch(source, seen, now=days[2])[0].reading)[0][2:] == ("2024-11-22", 74.5)
    assert fetch(source, seen, now=days[3]) == []
