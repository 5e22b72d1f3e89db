"""Alembic's entry point. `settlewatch.store.migrate` hands it a connection in a transaction."""

from alembic import context

from settlewatch.store.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,  # for its naming convention
    version_table="settlewatch_version",
    transactional_ddl=True,
    render_as_batch=True,
)
context.run_migrations()
