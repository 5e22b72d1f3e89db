"""A store written by any released schema opens whole, whatever migrations follow.

Each JSON file holds every row of such a store, and what the listings showed. Never regenerate them.
"""

import json
from datetime import datetime
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import DateTime, LargeBinary, MetaData, func, select

from settlewatch.checks.audit import audit_rows
from settlewatch.cycle import run_cycle
from settlewatch.prices.quotes import revision_rows
from settlewatch.reports.overview import read_overview
from settlewatch.resources import resource_folder
from settlewatch.service.tokens import require_holder, token_rows
from settlewatch.store.database import Store
from tests.desks import Office

FILES = {"0001": "first_schema.json", "0002": "second_schema.json"}


def write_released_store(database, schema):
    frozen = json.loads(Path(__file__).with_name(FILES[schema]).read_text())
    store = Store(database)
    with store.write() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(resource_folder("migrations")))
        command.upgrade(config, schema)
        tables = MetaData()
        tables.reflect(connection)
        connection.execute(tables.tables["store_state"].delete())
        for table in tables.sorted_tables:
            for values in frozen["tables"].get(table.name, []):
                connection.execute(table.insert().values(list(map(thawed, table.c, values))))
            if connection.dialect.name == "postgresql" and "id" in table.c:
                # Rows that name their ids leave the sequence behind, as no real store's is.
                sequence = func.pg_get_serial_sequence(table.name, "id")
                connection.execute(select(func.setval(sequence, func.max(table.c.id))))
    store.close()
    return frozen


def thawed(column, value):
    if value is not None and isinstance(column.type, LargeBinary):
        return bytes.fromhex(value)
    is_moment = value is not None and isinstance(column.type, DateTime)
    return datetime.fromisoformat(value) if is_moment else value


def listings(office):
    found = {
        "prices": office.prices(),
        "revisions": list(revision_rows(office.context)),
        "tokens": token_rows(office.context),
        "exposures": office.exposures(),
        "alerts": office.alerts(history=True),
        "list": office.items(),
        "audit": audit_rows(office.context),
    }
    return json.loads(json.dumps(found, default=str))


@pytest.mark.parametrize("schema", FILES)
def test_a_released_store_opens_whole_and_goes_on(database, tmp_path, schema):
    frozen = write_released_store(database, schema)
    office = Office(tmp_path, database)
    found = listings(office)
    for name, rows in frozen["listings"].items():
        assert [{key: row[key] for key in rows[0]} for row in found[name]] == rows
    if "token" in frozen:
        assert require_holder(office.context, frozen["token"]).name == "ana"
    office.assess("A,2024-06,2024-06-13,101.5")
    assert str(office.exposure("A")["date"]) == "2024-06-13"
    assert office.exposure("A")["residual_loss"] < office.exposure("A")["loss"]
    office.context.store.close()


def test_an_upgraded_store_takes_checks_before_its_first_cycle(database, tmp_path):
    write_released_store(database, "0001")
    office = Office(tmp_path, database)
    office.configure("attack: {evidence: false}")
    before = office.exposure("A")
    assert 0 < read_overview(office.context).once_done < before["residual_exposure"]
    office.verify("A", before["best_date"])
    run_cycle(office.context)
    assert office.exposure("A")["residual_loss"] == pytest.approx(before["loss_after_best"])
    office.context.store.close()
