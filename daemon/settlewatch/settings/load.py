"""Find, read and validate the settings, reporting every problem at once."""

import os
import re
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from settlewatch.errors import SettingsError
from settlewatch.settings.databases import store_url
from settlewatch.settings.document import Document, Key, read_document
from settlewatch.settings.model import resolve_functions
from settlewatch.settings.schema import Settings
from settlewatch.settings.section import Section
from settlewatch.settings.sources import Source

AnySection = TypeVar("AnySection", bound=Section)

DEFAULT_FILE = Path("settlewatch.yaml")

_RELATIVE_SQLITE = re.compile(r"(sqlite(?:\+\w+)?:///)(?!/|\$\{|file:|:memory:)(.+)")

# A value that fits no member of a union draws one error from each. These say the least.
_OTHER_MEMBER = ("path_type", "dict_type", "tuple_type", "float_type", "literal_error", "too_short")


def find_settings(named: Path | None) -> Path | None:
    """Choose `--config`, else `SETTLEWATCH_CONFIG`, else the working folder's file, if any."""
    if chosen := named or os.environ.get("SETTLEWATCH_CONFIG"):
        return Path(chosen)
    return DEFAULT_FILE if DEFAULT_FILE.exists() else None


def load_settings(
    path: Path | None, *, check_calendar: Callable[[str], None] | None = None
) -> Settings:
    """Return the settings in a file, or the defaults, with every path made absolute.

    Calendar names are checked only on request, since listing them takes a second.
    """
    document = read_document(path) if path else Document(DEFAULT_FILE)
    values, folder = _without_empty_sections(document.values or {}), document.path.absolute().parent
    try:
        settings = Settings.model_validate(
            resolve_functions(values, folder), context=check_calendar
        )
    except ValidationError as error:
        document.problems += _problems(error, document)
    if document.problems:
        raise SettingsError(_report(document))
    return _anchored(settings, folder)


def _without_empty_sections(values: Any) -> Any:
    """Drop the sections whose keys are all commented out, so that they mean the defaults."""
    if not isinstance(values, dict):
        return values
    sections = {name for name, field in Settings.model_fields.items() if field.default_factory}
    return {key: value for key, value in values.items() if value is not None or key not in sections}


def _anchored(settings: Settings, folder: Path) -> Settings:
    database = os.environ.get("SETTLEWATCH_DATABASE_URL") or settings.database
    try:
        store_url(database)
    except ValueError as error:
        raise SettingsError(f"SETTLEWATCH_DATABASE_URL: {error}") from None
    file = database.removeprefix("sqlite:///")
    base = Path.cwd() if os.environ.get("SETTLEWATCH_DATABASE_URL") else folder
    return _with_absolute_paths(settings, folder).model_copy(
        update={
            "database": database if "://" in file else str(base / Path(file).expanduser()),
            "sources": [_anchored_source(source, folder) for source in settings.sources],
        }
    )


def _anchored_source(source: Source, folder: Path) -> Source:
    if found := _RELATIVE_SQLITE.fullmatch(source.database or ""):
        # SQLAlchemy unquotes the path, and ends it at a question mark.
        file = Path(quote(str(folder))) / Path(found[2]).expanduser()
        source = source.model_copy(update={"database": f"{found[1]}{file}"})
    return _with_absolute_paths(source, folder)


def _with_absolute_paths(section: AnySection, folder: Path) -> AnySection:
    paths = {key: folder / value.expanduser() for key, value in section if isinstance(value, Path)}
    return section.model_copy(update=paths)


def _problems(error: ValidationError, document: Document) -> list[tuple[Key, str]]:
    found = [(_written_key(detail, document), detail) for detail in error.errors()]
    telling = {key[:length] for key, detail in found for length in range(len(key))}
    telling |= {key for key, detail in found if detail["type"] not in _OTHER_MEMBER}
    messages: dict[Key, str] = {}
    for key, detail in found:
        is_noise = detail["type"] in _OTHER_MEMBER and key in telling
        if not is_noise and not _is_inherited(detail, document):
            messages.setdefault(key, _message(detail))
    return list(messages.items())


def _written_key(detail: ErrorDetails, document: Document) -> Key:
    """Return the error's location, less pydantic's names for the members of a union."""
    key: Key = ()
    for part in detail["loc"]:
        key = (*key, part) if (*key, part) in document.lines else key
    return (*key, detail["loc"][-1]) if detail["type"] == "missing" else key


def _is_inherited(detail: ErrorDetails, document: Document) -> bool:
    """Tell whether a market only inherits the fault, which is reported where it was written."""
    location = detail["loc"]
    if location[:1] != ("markets",) or len(location) < 3:
        return False
    return (
        location[: 4 if location[2] in ("model", "attack", "spikes") else 3] not in document.lines
    )


def _message(detail: ErrorDetails) -> str:
    if detail["type"] == "extra_forbidden":
        known = {name for section in _sections(Section) for name in section.model_fields}
        typed = str(detail["loc"][-1])
        close = get_close_matches(typed.lower(), known - {typed}, n=1)
        return f"unknown key; did you mean {close[0]}?" if close else "unknown key"
    if detail["type"] in ("model_type", "dict_type"):
        return "expected keys and values, each as `key: value` on a line of its own"
    if detail["type"] == "value_error":
        return detail["msg"].removeprefix("Value error, ")
    message = detail["msg"].split(", unable to")[0].replace("Input should", "should")
    # Sources and the database can hold secrets, so their values are not repeated.
    is_shown = isinstance(detail["input"], str) and detail["loc"][0] not in ("sources", "database")
    return f"{message}, not {detail['input'][:60]!r}" if is_shown else message


def _sections(base: type[BaseModel]) -> Iterator[type[BaseModel]]:
    for section in base.__subclasses__():
        yield section
        yield from _sections(section)


def _report(document: Document) -> str:
    located = sorted(
        (document.lines.get(key) or document.lines.get(key[:-1], 1), ".".join(map(str, key)), text)
        for key, text in document.problems
    )
    return "\n".join(
        ": ".join(filter(None, (f"{document.path}:{line}", key, text)))
        for line, key, text in located
    )
