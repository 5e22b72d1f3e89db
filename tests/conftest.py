import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.servers import running_postgres

REPOSITORY = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared():
    """The folder of real prices and vendor files, which their publishers do not let us ship."""
    folder = Path(os.environ.get("SETTLEWATCH_SHARED", REPOSITORY.parent / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip(f"no real prices in {folder}")
    return folder


@pytest.fixture(scope="session")
def postgres_server():
    with running_postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    """An empty database of its own."""
    return postgres_server.new_database()


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    """Where an empty store can go, once for each kind of database."""
    if request.param == "sqlite":
        return str(tmp_path / "settlewatch.db")
    return request.getfixturevalue("postgres_url")


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    """A developer's own store must be out of a test's reach."""
    monkeypatch.delenv("SETTLEWATCH_CONFIG", raising=False)
    monkeypatch.delenv("SETTLEWATCH_DATABASE_URL", raising=False)


@pytest.fixture
def office(database, tmp_path):
    """A desk with an empty store, once on each kind of database."""
    from tests.desks import Office

    opened = Office(tmp_path, database)
    opened.seed_draws(1)
    yield opened
    opened.context.store.close()


@pytest.fixture
def second_office(tmp_path):
    """Another desk, on SQLite, to compare with."""
    from tests.desks import Office

    opened = Office(tmp_path / "second", str(tmp_path / "second.db"))
    opened.seed_draws(2)
    yield opened
    opened.context.store.close()


@pytest.fixture(scope="session")
def demo_folder(tmp_path_factory):
    """What `settlewatch demo --dir` leaves. Copy it before changing anything."""
    folder = tmp_path_factory.mktemp("demo")
    command = [sys.executable, "-m", "settlewatch", "demo", "--once", "--dir", folder]
    subprocess.run(command, check=True, capture_output=True)
    return folder
