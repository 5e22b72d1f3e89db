"""Entries in the audit trail for changes that were made in files, by nobody that we can name."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection

from settlewatch.prices.trail import PROGRAM
from settlewatch.store.checks import add_audit_entry
from settlewatch.wording import one_line

_MOST_NAMED = 20


def note_changes(connection: Connection, at: datetime, action: str, changes: Sequence[str]) -> None:
    """Add one entry, whose note names the first few changes and counts the rest."""
    named = [one_line(change) for change in changes[:_MOST_NAMED]]
    if len(changes) > _MOST_NAMED:
        named.append(f"and {len(changes) - _MOST_NAMED:,} more")
    add_audit_entry(connection, at, PROGRAM, action, note="; ".join(named))
