"""Access tokens. Only their digests are kept, and a revoked one stays on record."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, insert, select, update

from settlewatch.store.tables.tokens import tokens


class Token(NamedTuple):
    id: int
    name: str
    role: str
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None

    def has_expired(self, now: datetime) -> bool:
        return self.expires_at is not None and self.expires_at <= now


_ALL = select(*(tokens.c[name] for name in Token._fields)).order_by(tokens.c.id)
_UNREVOKED = _ALL.where(tokens.c.revoked_at.is_(None))
_BY_DIGEST = _UNREVOKED.where(tokens.c.digest == bindparam("digest"))


def all_tokens(connection: Connection) -> list[Token]:
    return [Token(*row) for row in connection.execute(_ALL)]


def unrevoked_tokens(connection: Connection) -> list[Token]:
    return [Token(*row) for row in connection.execute(_UNREVOKED)]


def unrevoked_token(connection: Connection, digest: str) -> Token | None:
    row = connection.execute(_BY_DIGEST, {"digest": digest}).one_or_none()
    return None if row is None else Token(*row)


def add_token(
    connection: Connection,
    digest: str,
    name: str,
    role: str,
    now: datetime,
    expires_at: datetime | None,
) -> None:
    connection.execute(
        insert(tokens).values(
            digest=digest, name=name, role=role, created_at=now, expires_at=expires_at
        )
    )


def set_expiry(connection: Connection, token_id: int, expires_at: datetime | None) -> None:
    connection.execute(update(tokens).where(tokens.c.id == token_id).values(expires_at=expires_at))


def mark_revoked(connection: Connection, token_id: int, now: datetime) -> None:
    connection.execute(update(tokens).where(tokens.c.id == token_id).values(revoked_at=now))
