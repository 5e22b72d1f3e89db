"""A daemon's core in the test's own process, on the office's clock."""

from contextlib import closing, contextmanager
from dataclasses import replace

from settlewatch.service.runner import Runner
from settlewatch.store.migrate import open_store
from tests.service.daemons import Scrape


@contextmanager
def running(office, **options):
    """With connections of its own, as another process would have."""
    with (
        closing(open_store(office.database)) as store,
        closing(Runner(replace(office.context, store=store), **options)) as runner,
    ):
        yield runner


def scrape(runner):
    return Scrape(runner.metrics())
