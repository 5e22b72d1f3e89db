"""Named tokens for the page and the API."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.errors import Conflict, NotFound, SettlewatchError
from settlewatch.signatures import Signature
from settlewatch.store import checks, tokens
from settlewatch.store.tokens import Token

ANALYST, PUSH = "analyst", "push"
LIFETIME = timedelta(days=365)

# deploy/prometheus/rules.yml warns the operators as long before.
_WARNED_BEFORE = timedelta(days=14)


class TokenRefused(SettlewatchError):
    """The token is unknown, revoked or expired."""


@dataclass(frozen=True)
class Holder:
    """The person or program that a valid token belongs to."""

    name: str
    role: str
    expiry_warning: str | None = None
    """A sentence for the holder, once the token is about to expire."""

    @property
    def may_record(self) -> bool:
        return self.role == ANALYST


def create_token(
    context: Context,
    name: str,
    role: str,
    signature: Signature,
    lifetime: timedelta | None = LIFETIME,
) -> str:
    """Return a new token, which cannot be read back later. It replaces an expired one."""
    owner, token, now = Signature(name).by, f"sw_{secrets.token_urlsafe(32)}", context.clock()
    expires_at = None if lifetime is None else now + lifetime
    with context.store.write() as connection:
        if old := _token_of(connection, name):
            if not old.has_expired(now):
                raise Conflict(
                    f"{owner} has a token already; `settlewatch token renew` extends it,"
                    " and `settlewatch token revoke` ends it"
                )
            tokens.mark_revoked(connection, old.id, now)
        tokens.add_token(connection, _digest(token), owner, role, now, expires_at)
        note = f"For {owner} ({role}), {_validity(context, expires_at)}"
        checks.add_audit_entry(connection, now, signature.by, "token created", note=note)
    return token


def renew_token(
    context: Context, name: str, signature: Signature, lifetime: timedelta | None
) -> None:
    """Give a token a new lifetime from now, so that its holder has nothing to change."""
    now = context.clock()
    expires_at = None if lifetime is None else now + lifetime
    with context.store.write() as connection:
        found = _require_token_of(connection, name)
        tokens.set_expiry(connection, found.id, expires_at)
        note = f"Of {found.name} ({found.role}), {_validity(context, expires_at)}"
        checks.add_audit_entry(connection, now, signature.by, "token renewed", note=note)


def revoke_token(context: Context, name: str, signature: Signature) -> None:
    now = context.clock()
    with context.store.write() as connection:
        found = _require_token_of(connection, name)
        tokens.mark_revoked(connection, found.id, now)
        note = f"Of {found.name} ({found.role})"
        checks.add_audit_entry(connection, now, signature.by, "token revoked", note=note)


def token_rows(context: Context) -> list[dict[str, Any]]:
    zone = context.settings.zone
    with context.store.read() as connection:
        return [
            {
                "name": token.name,
                "role": token.role,
                "created_at": token.created_at.astimezone(zone),
                "revoked_at": token.revoked_at and token.revoked_at.astimezone(zone),
                "expires_at": token.expires_at and token.expires_at.astimezone(zone),
                "state": _state(token, context.clock()),
            }
            for token in tokens.all_tokens(connection)
        ]


def require_holder(context: Context, token: str) -> Holder:
    """Look a token up, or raise TokenRefused. Nothing is cached, so revoking works at once."""
    with context.store.read() as connection:
        found = tokens.unrevoked_token(connection, _digest(token))
    if found is None:
        raise TokenRefused("This token is unknown or has been revoked.")
    state = _state(found, context.clock())
    if found.expires_at is None or state == "valid":
        return Holder(found.name, found.role)
    day = found.expires_at.astimezone(context.settings.zone).date()
    advice = "Ask whoever runs Settlewatch to renew it."
    if state == "expired":
        raise TokenRefused(f"This token expired on {day}. {advice}")
    return Holder(found.name, found.role, f"Your token expires on {day}. {advice}")


def login_link(context: Context, url: str, name: str) -> str:
    """Create an analyst's token, and give the link that logs in with it."""
    token = create_token(context, name, ANALYST, Signature(name))
    return f"{(context.settings.web.public_url or url).rstrip('/')}/login?token={token}"


def cookie_name(context: Context, purpose: str) -> str:
    """Name a cookie after the store, since a browser shares cookies between a host's ports."""
    return f"settlewatch_{purpose}_{_digest(ascii(context.store.url.database))[:8]}"


def _state(token: Token, now: datetime) -> str:
    if token.revoked_at:
        return "revoked"
    if token.has_expired(now):
        return "expired"
    return "expiring" if token.has_expired(now + _WARNED_BEFORE) else "valid"


def _validity(context: Context, expires_at: datetime | None) -> str:
    if expires_at is None:
        return "with no expiry"
    return f"until {expires_at.astimezone(context.settings.zone).date()}"


def _token_of(connection: Connection, name: str) -> Token | None:
    owner = Signature(name)
    return next((t for t in tokens.unrevoked_tokens(connection) if owner.is_by(t.name)), None)


def _require_token_of(connection: Connection, name: str) -> Token:
    if found := _token_of(connection, name):
        return found
    raise NotFound(f"{name} has no token in use; `settlewatch token list` shows who has")


def _digest(token: str) -> str:
    # 256 random bits cannot be guessed, so they need neither salt nor a slow hash.
    return hashlib.sha256(token.encode()).hexdigest()
