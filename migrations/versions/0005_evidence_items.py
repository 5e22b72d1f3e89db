"""Items of the list carry their evidence."""

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    pass
