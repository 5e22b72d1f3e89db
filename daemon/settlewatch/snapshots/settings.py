"""Record each change of the settings, without their secrets."""

import hmac
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.risk.python_function import PythonFunction
from settlewatch.settings.schema import Settings
from settlewatch.settings.sources import Source
from settlewatch.snapshots.trail import note_changes
from settlewatch.store import versions
from settlewatch.store.database import secret

CHANGED_SETTINGS = "changed settings"

_HIDDEN = "hidden:"
# Enough to notice a change, and far too few to confirm a guess at a password.
_FINGERPRINT_DIGITS = 5
# Positions have a history of their own, and a store is the same store at any address.
_NOT_RECORDED = {"database", "positions", "point_values", "markets", "sources"}


def settings_have_changed(context: Context, connection: Connection) -> bool:
    recorded = versions.settings_version(connection)
    return recorded is None or recorded.settings != _described(context, connection)


def record_settings(context: Context, connection: Connection) -> None:
    """Add a version if the settings are new. Each but the first gets an entry in the trail."""
    before, now = versions.settings_version(connection), _described(context, connection)
    if before is not None and before.settings == now:
        return
    at, sources = context.clock(), {s.name: s.verifies for s in context.settings.sources}
    versions.add_settings_version(connection, at, now, sources)
    if before is not None:
        note_changes(connection, at, CHANGED_SETTINGS, _changes(before.settings, now))


def settings_as_of(context: Context, connection: Connection, moment: datetime | None) -> Settings:
    """Return the settings with the sources' priority and `verifies` as they were at a moment."""
    is_past = moment is not None and moment < context.clock()
    version = versions.settings_version(connection, moment) if is_past else None
    if version is None and is_past:
        version = versions.first_settings_version(connection)
    if version is None:
        return context.settings
    sources = [Source.model_construct(name=n, verifies=v) for n, v in version.sources.items()]
    return context.settings.model_copy(update={"sources": sources})


def _described(context: Context, connection: Connection) -> dict[str, str]:
    values = context.keep(_described, lambda: dict(_values(context.settings, secret(connection))))
    functions = context.keep(_own_functions, lambda: _own_functions(context.settings))
    return values | {f"the file of {function}": function.digest for function in functions}


def _own_functions(settings: Settings) -> list[PythonFunction]:
    """An edit to one changes the figures as a setting does, and needs no restart."""
    every = {settings.method(key).model.forecaster for key in ("", *settings.named_markets)}
    return sorted((each for each in every if isinstance(each, PythonFunction)), key=repr)


def _values(settings: Settings, key: bytes) -> Iterator[tuple[str, str]]:
    for name, field in Settings.model_fields.items():
        if field.repr and name not in _NOT_RECORDED:
            yield from _flattened(name, getattr(settings, name), key)
    for name, market in settings.markets.items():
        yield from _fields(f"markets.{name}", market, key, only_given=True)
    if settings.sources:
        yield "sources", ", ".join(source.name for source in settings.sources)
    for source in settings.sources:
        yield from _fields(f"sources.{source.name}", source, key, only_given=True)


def _fields(
    path: str, section: BaseModel, key: bytes, *, only_given: bool = False
) -> Iterator[tuple[str, str]]:
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if only_given and value == field.get_default(call_default_factory=True):
            continue
        # A field that is kept out of logs may hold a secret, and so may the text of a query.
        if field.repr and name != "query":
            yield from _flattened(f"{path}.{name}", value, key)
        else:
            fingerprint = hmac.new(key, repr(value).encode(), "sha256").hexdigest()
            yield f"{path}.{name}", _HIDDEN + fingerprint[:_FINGERPRINT_DIGITS]


def _flattened(path: str, value: Any, key: bytes) -> Iterator[tuple[str, str]]:
    if isinstance(value, BaseModel):
        yield from _fields(path, value, key)
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from _flattened(f"{path}.{name}", inner, key)
    elif isinstance(value, list) and value and isinstance(value[0], BaseModel):
        yield from _flattened(path, dict(enumerate(value, 1)), key)
    elif isinstance(value, list | tuple | frozenset):
        items = sorted(value) if isinstance(value, frozenset) else value
        yield path, f"[{', '.join(map(str, items))}]"
    elif value is not None:
        yield path, str(value).lower() if isinstance(value, bool) else str(value)


def _changes(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    changes = []
    for name in {**now, **before}:
        old, new = before.get(name, "not set"), now.get(name, "not set")
        if old != new:
            is_hidden = old.startswith(_HIDDEN) or new.startswith(_HIDDEN)
            changes.append(
                f"{name}: changed (not shown)" if is_hidden else f"{name}: {old} → {new}"
            )
    return changes
