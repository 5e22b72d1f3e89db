"""Figures about the present come from memory, and no longer from stored copies of prices."""

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    pass
