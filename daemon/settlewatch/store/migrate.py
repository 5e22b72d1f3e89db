"""Open a store, creating or upgrading its schema first."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from settlewatch.errors import StoreError
from settlewatch.resources import resource_folder
from settlewatch.store.database import Store
from settlewatch.store.replacement import require_own_log

_REVISION = text("SELECT version_num FROM settlewatch_version")


def open_store(database: str, *, create: bool = True) -> Store:
    store = Store(database)
    try:
        if store.file and not store.file.exists():
            _prepare_file(store.file, create)
        elif store.file:
            require_own_log(store.file)
        upgrade(store)
    except BaseException:
        store.close()
        raise
    return store


def upgrade(store: Store) -> None:
    """Apply the missing migrations in one transaction. Alembic is slow to import, so look first."""
    with store.read() as connection:
        if _is_current(connection, store):
            return
    from alembic import command
    from alembic.config import Config

    with store.write() as connection:
        if not _is_current(connection, store):
            config = Config(attributes={"connection": connection})
            location = str(resource_folder("migrations")).replace("%", "%%")
            config.set_main_option("script_location", location)
            command.upgrade(config, "head")


def schema_of(store: Store) -> str | None:
    with store.read() as connection:
        return connection.execute(_REVISION).scalar()


def require_unchanged_schema(store: Store, schema: str | None) -> None:
    """Raise StoreError if a newer Settlewatch has upgraded the store since this one opened it."""
    if schema_of(store) != schema:
        raise StoreError(f"store {store.name} was upgraded; restart with the newer Settlewatch")


def known_revisions() -> list[str]:
    """List the schemas, oldest first. A migration's file name begins with its revision."""
    return sorted(file.name[:4] for file in resource_folder("migrations").glob("versions/0*.py"))


def _prepare_file(file: Path, create: bool) -> None:
    if not create:
        raise StoreError(
            f"there is no store at {file}; load prices with `settlewatch ingest FILE`,"
            " or name your settings with --config"
        )
    try:
        # It holds the secret behind the spot checks, so it is not for everyone to read.
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch(mode=0o660)
    except OSError as error:
        raise StoreError(f"store {file}: {error.strerror}") from None


def _is_current(connection: Connection, store: Store) -> bool:
    if not inspect(connection).has_table("settlewatch_version"):
        return False
    revision = connection.execute(_REVISION).scalar()
    known = known_revisions()
    if revision not in known:
        raise StoreError(
            f"store {store.name} was written by a newer Settlewatch (schema {revision}; this one"
            f" knows up to {known[-1]}) and was left untouched. Upgrade Settlewatch."
        )
    return bool(revision == known[-1])
