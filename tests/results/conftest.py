import json
from contextlib import closing

import pytest

from settlewatch.cli.main import main
from tests.desks import Office
from tests.results.months import Month


@pytest.fixture(scope="session")
def month(tmp_path_factory):
    """Tests only read it."""
    folder = tmp_path_factory.mktemp("month")
    office = Office(folder, str(folder / "settlewatch.db"))
    office.seed_draws(1)
    with closing(office.context.store):
        yield Month(office)


@pytest.fixture
def run(tmp_path, monkeypatch, capsysbinary):
    """Run a command in an empty folder, and return what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as exit:
            main(list(map(str, arguments)))
        out, err = capsysbinary.readouterr()
        assert exit.value.code == status, err
        if status:
            assert not out
            return err.decode()
        return json.loads(out) if "json" in arguments else out

    return run
