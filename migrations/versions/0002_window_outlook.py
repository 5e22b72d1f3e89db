"""Stored windows gain their splice and their next roll, for the planner's outlook."""

import struct

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    # Blanks keep the windows readable until the next cycle has worked all figures out again.
    connection = op.get_bind()
    padded = [
        {"id": series, "data": bytes(data) + _blanks(data)}
        for series, data in connection.execute(sa.text("SELECT series_id, data FROM windows"))
    ]
    if padded:
        connection.execute(sa.text("UPDATE windows SET data = :data WHERE series_id = :id"), padded)
    op.execute("UPDATE markets SET method = '' WHERE method IS NOT NULL")


def _blanks(window: bytes) -> bytes:
    """Two flags for each column, then two 32-bit integers."""
    _, columns = struct.unpack_from("<ii", window)
    return bytes(2 * columns + 8)
