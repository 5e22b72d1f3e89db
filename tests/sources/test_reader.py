"""An item that breaks its reader is refused by name, and the next item is read."""

import os
from contextlib import closing
from functools import partial

import pytest

from settlewatch.errors import FeedError
from settlewatch.feeds.sources.reader import ChildReader, Reader
from settlewatch.settings.sources import Source
from tests.feeds.readers import listing
from tests.service.daemons import drop
from tests.sources.polls import fetch


@pytest.mark.parametrize(
    ("call", "message"),
    [(partial(bytes, 2**60), "more memory"), (partial(int, "hunter2"), "unexpected ValueError")],
)
def test_any_exception_refuses_the_item(call, message):
    with pytest.raises(FeedError, match=f"^a.csv: .*{message}") as raised:
        Reader().read("a.csv", call)
    assert "hunter2" not in str(raised.value)


def test_a_child_that_dies_refuses_its_item_and_the_next_reads_as_the_daemon_would(tmp_path):
    drop(tmp_path, "CL.csv", "date,settle\n2024-01-18,74.5\n")
    drop(tmp_path, "early.csv", "date,settle\n2024-12-18,74.5\n")
    source = Source(name="inbox", folder=tmp_path)
    with closing(ChildReader()) as reader:
        with pytest.raises(FeedError, match=r"^huge\.csv: reading it crashed"):
            reader.read("huge.csv", partial(os._exit, 137))
        (good, early), (plain_good, plain_early) = fetch(source, reader=reader), fetch(source)
    assert listing(good.reading) == listing(plain_good.reading) != []
    assert early == plain_early
