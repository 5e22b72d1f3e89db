"""Value types that accept what people type in a settings file."""

import re
from datetime import UTC, datetime, time
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BeforeValidator, Field

from settlewatch.contracts import contract_code, contract_label

AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


def _padded(value: object) -> object:
    return f"0{value}" if isinstance(value, str) and re.match(r"\d:", value) else value


def _local(value: time) -> time:
    if value.tzinfo is not None:
        raise ValueError("write the time without an offset, and set timezone instead")
    return value


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone such as Europe/London") from None
    return name


def _cron(expression: str) -> str:
    try:
        next(CronSim(expression, datetime(2000, 1, 1, tzinfo=UTC)))
    except (CronSimError, StopIteration):
        raise ValueError(f"{expression!r} is not a cron schedule such as '*/5 * * * *'") from None
    return expression


def split_address(address: str) -> tuple[str, int]:
    """Split `HOST:PORT`, where an empty host is loopback and an IPv6 host is in brackets."""
    host, _, port = address.rpartition(":")
    if not (port.isascii() and port.isdigit() and int(port) < 65_536):
        raise ValueError(f"{address!r} is not an address such as 127.0.0.1:9780")
    return host.strip("[]") or "127.0.0.1", int(port)


def _address(address: str) -> str:
    split_address(address)
    return address


def currency_code(text: str) -> str:
    """Put a code in capitals. Vendors' GBp (pence) and USd (cents) become GBX and USX."""
    return re.sub(r"^([A-Z]{2})[a-z]$", r"\1X", text.strip()).upper()


ClockTime = Annotated[time, BeforeValidator(_padded), AfterValidator(_local)]
ZoneName = Annotated[str, AfterValidator(_known_zone)]
Cron = Annotated[str, AfterValidator(_cron)]
Address = Annotated[str, AfterValidator(_address)]
Contract = Annotated[str, AfterValidator(lambda label: contract_label(contract_code(label)))]
Currency = Annotated[str, Field(pattern=r"^\s*[A-Za-z]{3,5}\s*$"), AfterValidator(currency_code)]
