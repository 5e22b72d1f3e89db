import shutil
import threading
from contextlib import closing

import pytest
import uvicorn
from playwright.sync_api import sync_playwright

from settlewatch.service.app import create_app
from settlewatch.service.runner import Runner
from tests.desks import Office
from tests.servers import free_port, require_program, wait_for
from tests.web.browsing import Browsers
from tests.web.sites import Site, morning_prices


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One real server. Each test hands it a desk of its own, as reloading the settings does."""
    folder = tmp_path_factory.mktemp("server")
    context, port = Office(folder, str(folder / "idle.db")).context, free_port()
    with closing(context.store), closing(Runner(context)) as runner:
        app = create_app(runner)
        running = uvicorn.Server(uvicorn.Config(app, port=port, log_config=None))
        thread = threading.Thread(target=running.run)
        thread.start()
        wait_for(lambda: running.started)
        yield app, runner, f"http://127.0.0.1:{port}"
        running.should_exit = True
        thread.join()


def open_the_morning(office):
    office.seed_draws(1)
    office.cycle(morning_prices(), once=True)


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    """A folder with two SQLite stores, since copying one is much quicker than making it."""
    folder = tmp_path_factory.mktemp("prepared")
    Office(folder, str(folder / "empty.db")).context.store.close()
    morning = Office(folder, str(folder / "morning.db"))
    with closing(morning.context.store):
        open_the_morning(morning)
    return folder


@pytest.fixture
def store_address():
    """A class overrides this to run on a database of its choice."""


@pytest.fixture
def empty_site(request, server, prepared, store_address, tmp_path):
    """It is the same site as `site`, and empty only in a test that does not ask for that."""
    has_list, copy = "site" in request.fixturenames, tmp_path / "settlewatch.db"
    if not store_address:
        shutil.copy(prepared / ("morning.db" if has_list else "empty.db"), copy)
    with closing(Site(*server, Office(tmp_path, store_address or str(copy)))) as site:
        if has_list and store_address:
            open_the_morning(site.office)
        yield site


@pytest.fixture
def site(empty_site):
    """With this morning's list, on which COCOA's newest price is ten times too high."""
    return empty_site


@pytest.fixture(scope="module")
def chromium():
    program = require_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def browsers(chromium, empty_site):
    with closing(Browsers(chromium, empty_site)) as opened:
        yield opened
    assert opened.faults == []


@pytest.fixture
def page(site, browsers):
    """Today, in the browser of ana."""
    return browsers.log_in("ana")
