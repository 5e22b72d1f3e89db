"""A query on the user's own database, which is only ever read."""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from settlewatch.errors import FeedError
from settlewatch.feeds import limits
from settlewatch.feeds.files import read_tables
from settlewatch.feeds.parsing.tables import Table, frame_of, records_table
from settlewatch.feeds.reading import Fetched
from settlewatch.feeds.sources.polling import Poll, digest, within
from settlewatch.feeds.sources.secrets import Secrets

KEY = "query"
_BATCH_ROWS = 50_000


def poll_query(query: str, database: str, poll: Poll) -> Iterator[Fetched]:
    secrets, source = Secrets(), poll.source
    try:
        url = _url(secrets.url(database))
        table = within(source.timeout_seconds, lambda: _run(query, url, poll))
    except TimeoutError:
        raise FeedError("the query did not finish within timeout_seconds") from None
    except ImportError as error:
        raise FeedError(f"the database's driver is not installed ({error})") from None
    except sa.exc.SQLAlchemyError as error:
        reason = str(getattr(error, "orig", None) or error).partition("\n")[0]
        raise FeedError(f"the query failed: {secrets.redact(reason)}") from None
    content = f"{table.headings}{table.cells.write_csv()}"
    fingerprint = f"{poll.rules} {digest(content.encode())}"
    if poll.seen.get(KEY) == fingerprint:
        return
    try:
        reading = read_tables([table], source.name, source, today=poll.today, quoting=poll.quoting)
    except FeedError as error:
        yield Fetched(KEY, fingerprint, error=secrets.redact(error))
    else:
        yield Fetched(KEY, fingerprint, reading)


def _url(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise FeedError("database is not a URL such as postgresql://user@host/name") from None
    if "@" in (url.host or ""):
        raise FeedError("database has an @ in its password; write it as %40")
    # Connecting would create the file.
    is_file = url.get_backend_name() == "sqlite" and "uri" not in url.query
    if is_file and not Path(url.database or "").is_file():
        raise FeedError("the SQLite file that database names does not exist")
    return url.set(drivername="postgresql") if url.drivername == "postgres" else url


def _run(query: str, url: sa.URL, poll: Poll) -> Table:
    name, seconds = poll.source.name, poll.source.timeout_seconds
    deadline = time.monotonic() + seconds
    patience = {
        "postgresql": {"connect_timeout": math.ceil(seconds)},
        "sqlite": {"timeout": seconds},
    }
    arguments: Any = patience.get(url.get_backend_name(), {})
    engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args=arguments)
    # The transaction is never committed, which is what guards any other kind of database.
    with engine.connect() as connection:
        _restrict(connection, seconds)
        result = connection.execution_options(stream_results=True).execute(_statement(query, poll))
        headings = list(result.keys())
        batches, rows = [frame_of(name, [], len(headings))], 0
        for batch in result.partitions(_BATCH_ROWS):
            rows += len(batch)
            limits.check_shape(name, rows, len(headings))
            if time.monotonic() > deadline:
                raise TimeoutError
            batches.append(frame_of(name, batch))
    return records_table(name, headings, pl.concat(batches))


def _statement(query: str, poll: Poll) -> sa.TextClause:
    statement = sa.text(query)
    used = statement.compile().params
    dates = {"since": poll.since, "today": poll.today}
    return statement.bindparams(
        *(sa.bindparam(k, v, sa.Date) for k, v in dates.items() if k in used)
    )


def _restrict(connection: sa.Connection, seconds: float) -> None:
    """Forbid writes, and have the database drop the query soon after we stop waiting for it."""
    seconds += 0.5
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("SET TRANSACTION READ ONLY")
        connection.exec_driver_sql(f"SET LOCAL statement_timeout = {math.ceil(seconds * 1000)}")
    elif connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA query_only = ON")
        deadline, driver = time.monotonic() + seconds, connection.connection.driver_connection
        assert driver is not None
        driver.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
