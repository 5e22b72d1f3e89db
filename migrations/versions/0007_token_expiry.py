"""Tokens can expire, and a source shows whether its last poll came to an end."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("tokens", sa.Column("expires_at", sa.DateTime(timezone=True)))
    op.add_column("sources", sa.Column("polling_since", sa.DateTime(timezone=True)))
