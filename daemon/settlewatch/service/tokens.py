"""Named tokens for the page and the API."""

import hashlib
import secrets
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.errors import Conflict, NotFound
from settlewatch.signatures import Signature
from settlewatch.store import checks, tokens
from settlewatch.store.markets import AnyRow

ANALYST = "analyst"


@dataclass(frozen=True)
class Holder:
    name: str
    role: str

    @property
    def may_record(self) -> bool:
        return self.role == ANALYST


def create_token(context: Context, name: str, role: str, signature: Signature) -> str:
    """The token itself, which cannot be read back later."""
    owner, token = Signature(name), f"sw_{secrets.token_urlsafe(32)}"
    with context.store.write() as connection:
        if _live(connection, owner):
            raise Conflict(f"{owner.by} has a token already; `settlewatch token revoke` ends it")
        tokens.add_token(connection, _digest(token), owner.by, role, context.clock())
        note = f"For {owner.by} ({role})"
        checks.add_audit_entry(
            connection, context.clock(), signature.by, "token created", note=note
        )
    return token


def revoke_token(context: Context, name: str, signature: Signature) -> None:
    with context.store.write() as connection:
        found = _live(connection, Signature(name))
        if found is None:
            raise NotFound(f"{name} has no token in use; `settlewatch token list` shows who has")
        tokens.mark_revoked(connection, found.id, context.clock())
        note = f"Of {found.name} ({found.role})"
        checks.add_audit_entry(
            connection, context.clock(), signature.by, "token revoked", note=note
        )


def token_rows(context: Context) -> list[dict[str, Any]]:
    zone = context.settings.zone
    with context.store.read() as connection:
        return [
            {
                "name": row.name,
                "role": row.role,
                "created_at": row.created_at.astimezone(zone),
                "revoked_at": row.revoked_at and row.revoked_at.astimezone(zone),
            }
            for row in tokens.all_tokens(connection)
        ]


def find_holder(context: Context, token: str) -> Holder | None:
    """None for an unknown or revoked token. Nothing is cached, so revoking works at once."""
    with context.store.read() as connection:
        found = tokens.live_token(connection, _digest(token))
    return None if found is None else Holder(found.name, found.role)


def login_link(context: Context, url: str, name: str) -> str:
    """Create an analyst's token, and give the link that logs in with it."""
    token = create_token(context, name, ANALYST, Signature(name))
    return f"{(context.settings.web.public_url or url).rstrip('/')}/login?token={token}"


def _live(connection: Connection, owner: Signature) -> AnyRow | None:
    every = tokens.all_tokens(connection)
    return next((row for row in every if not row.revoked_at and owner.is_by(row.name)), None)


def _digest(token: str) -> str:
    # 256 random bits cannot be guessed, so they need neither salt nor a slow hash.
    return hashlib.sha256(token.encode()).hexdigest()
