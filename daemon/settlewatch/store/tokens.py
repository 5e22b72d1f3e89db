"""Access tokens. Only their digests are kept, and a revoked one stays on record."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection, bindparam, insert, select, update

from settlewatch.store.markets import AnyRow
from settlewatch.store.tables.tokens import tokens

_LIVE = select(tokens).where(tokens.c.digest == bindparam("digest"), tokens.c.revoked_at.is_(None))


def all_tokens(connection: Connection) -> Sequence[AnyRow]:
    return connection.execute(select(tokens).order_by(tokens.c.id)).all()


def live_token(connection: Connection, digest: str) -> AnyRow | None:
    return connection.execute(_LIVE, {"digest": digest}).one_or_none()


def add_token(connection: Connection, digest: str, name: str, role: str, now: datetime) -> None:
    connection.execute(insert(tokens).values(digest=digest, name=name, role=role, created_at=now))


def mark_revoked(connection: Connection, token_id: int, now: datetime) -> None:
    connection.execute(update(tokens).where(tokens.c.id == token_id).values(revoked_at=now))
