"""Positions and point values, from the settings or from files, and the money that they give."""

import hashlib
import json
import logging
import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.contracts import NO_CONTRACT, contract_code
from settlewatch.errors import FeedError
from settlewatch.series.panel import FRONT
from settlewatch.settings.schema import Settings
from settlewatch.settings.values import currency_code
from settlewatch.store import sources
from settlewatch.store.database import raise_version
from settlewatch.wording import first_few

log = logging.getLogger(__name__)

EQUAL_RISK_UNIT = "daily moves"


@dataclass(frozen=True)
class _FileState:
    digest: str | None = None
    holdings: str | None = None
    """The last good reading: JSON rows of market, contract, position, point value and currency."""
    error: str | None = None


@dataclass
class Holdings:
    """Keyed by case-folded market name."""

    settings: Settings
    digest: str
    faults: list[str]
    positions: dict[str, dict[int, float]] = field(default_factory=dict)
    point_values: dict[str, float] = field(default_factory=dict)
    currencies: dict[str, str] = field(default_factory=dict)

    @property
    def is_equal_risk(self) -> bool:
        return self.settings.positions is None

    @property
    def unit(self) -> str:
        return EQUAL_RISK_UNIT if self.is_equal_risk else self.settings.currency

    def point_money(self, key: str) -> float:
        """What one point of one contract is worth in the desk's currency; NaN if unknown."""
        return self.point_values.get(key, math.nan) * self._rate(key)

    def missing(self, key: str, has_position: bool = True) -> str | None:
        """Why the money is unknown."""
        if not has_position:
            return "no position"
        if key not in self.point_values:
            return "no point value"
        return f"no rate for {self.currencies[key]}" if math.isnan(self._rate(key)) else None

    @cached_property
    def followed(self) -> dict[str, set[int]]:
        """What is held in each market that has `follow: held` and a position in some contract."""
        held = {
            key: {contract for contract, lots in positions.items() if lots}
            for key, positions in self.positions.items()
            if self.settings.market(key).follow == "held"
        }
        return {key: contracts for key, contracts in held.items() if contracts - {NO_CONTRACT}}

    @cached_property
    def held(self) -> list[str]:
        return [key for key, lots in self.positions.items() if any(lots.values())]

    @cached_property
    def unvalued(self) -> str | None:
        """A warning, if a held market's money is unknown."""
        reasons = [f"{key.upper()} ({why})" for key in self.held if (why := self.missing(key))]
        if not reasons:
            return None
        return f"The list cannot weigh markets whose money is unknown: {first_few(reasons)}."

    def positions_of(self, key: str, follows: Sequence[int], nearest: int) -> list[float]:
        """The lots that each of a market's series carries; NaN where no position is given.

        The front series, or else the one that follows `nearest`, carries lots with no contract.
        """
        held = self.positions.get(key)
        if held is None:
            return [math.nan] * len(follows)
        # Gross, since a bad price hits one leg of a spread and not the other.
        front = sum(abs(lots) for contract, lots in held.items() if contract not in follows)
        loose = abs(held.get(NO_CONTRACT, 0)) * (FRONT not in follows)
        absent = 0.0 if NO_CONTRACT in held else math.nan

        def lots(contract: int) -> float:
            own = 0.0 if contract == NO_CONTRACT and loose else abs(held.get(contract, absent))
            return own + loose * (contract == nearest)

        return [front if contract == FRONT else lots(contract) for contract in follows]

    def _rate(self, key: str) -> float:
        currency = self.currencies.get(key, self.settings.currency)
        if currency == self.settings.currency:
            return 1.0
        return self.settings.exchange_rates.get(currency, math.nan)


def current_holdings(context: Context, connection: Connection) -> Holdings:
    states = {
        name: _state(context, connection, name, path)
        for name, path in _files(context.settings).items()
    }
    identity = [(state.digest, state.error) for state in states.values()]
    remembered = context.remembered.get("holdings")
    if remembered is None or remembered[0] != identity:
        remembered = context.remembered["holdings"] = identity, _combine(context.settings, states)
    holdings: Holdings = remembered[1]
    return holdings


def refresh_holdings(context: Context) -> None:
    """Reread the files, and keep what was read for the day that one cannot be."""
    for name, path in _files(context.settings).items():
        with context.store.read() as connection:
            state = _state(context, connection, name, path)
            if state == _stored(connection, name):
                continue
        with context.store.write() as connection:
            sources.save_holding_file(connection, name, **vars(state))
            raise_version(connection)
        if state.error:
            log.error("Cannot read %s: %s", name, state.error, extra={"event": "holdings_refused"})


def check_holding_files(settings: Settings) -> list[str]:
    states = {name: _read(name, path) for name, path in _files(settings).items()}
    return [f"{name}: {state.error}" for name, state in states.items() if state.error]


def _files(settings: Settings) -> dict[str, Path]:
    # Point values come last, to overrule those in the positions file.
    named = {"positions": settings.positions, "point_values": settings.point_values}
    return {name: path for name, path in named.items() if isinstance(path, Path)}


def _stored(connection: Connection, name: str) -> _FileState:
    row = sources.holding_file(connection, name)
    return _FileState(row.digest, row.holdings, row.error) if row else _FileState()


def _state(context: Context, connection: Connection, name: str, path: Path) -> _FileState:
    """The file is parsed only when its bytes differ from those last seen."""
    digest = _digest(path)
    state: _FileState | None = context.remembered.get(name)
    if state is None or state.digest != digest:
        stored = _stored(connection, name)
        last_good = state.holdings if state else stored.holdings
        state = stored if stored.digest == digest else _read(name, path, last_good)
        state = context.remembered[name] = _FileState(
            digest, state.holdings or last_good, state.error
        )
    return state


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        return f"{path}: {error.strerror}"


def _read(name: str, path: Path, last_good: str | None = None) -> _FileState:
    from settlewatch.feeds.holdings import Holding, read_holdings

    try:
        holdings = read_holdings(path, [Holding(*row) for row in json.loads(last_good or "[]")])
    except FeedError as error:
        return _FileState(error=str(error))
    needed = name.removesuffix("s")
    if all(getattr(holding, needed) is None for holding in holdings):
        return _FileState(error=f"{path}: no row has a {needed.replace('_', ' ')}")
    return _FileState(holdings=json.dumps([astuple(holding) for holding in holdings]))


def _combine(settings: Settings, states: dict[str, _FileState]) -> Holdings:
    kept = {True: "; the last good reading is in use", False: ""}
    faults = [f"{s.error}{kept[bool(s.holdings)]}" for s in states.values() if s.error]
    readings = "".join(state.holdings or "" for state in states.values())
    holdings = Holdings(settings, hashlib.sha256(readings.encode()).hexdigest(), faults)
    for name, state in states.items():
        for market, contract, position, *valuation in json.loads(state.holdings or "[]"):
            _add(holdings, market, contract, position if name == "positions" else None, *valuation)
    if isinstance(settings.positions, dict):
        for market, held in settings.positions.items():
            each: dict[Any, float] = held if isinstance(held, dict) else {None: held}
            for label, position in each.items():
                _add(holdings, market, contract_code(label) if label else NO_CONTRACT, position)
    if isinstance(settings.point_values, dict):
        for market, point_value in settings.point_values.items():
            _add(holdings, market, point_value=point_value)
    for market, own in settings.markets.items():
        _add(holdings, market, point_value=own.point_value, currency=own.currency)
    return holdings


def _add(
    holdings: Holdings,
    market: str,
    contract: int = NO_CONTRACT,
    position: float | None = None,
    point_value: float | None = None,
    currency: str | None = None,
) -> None:
    key = market.casefold()
    if position is not None:
        holdings.positions.setdefault(key, {})[contract] = position
    if point_value is not None:
        holdings.point_values[key] = point_value
    if currency is not None:
        holdings.currencies[key] = currency_code(currency)
