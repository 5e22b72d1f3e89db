"""A price's market, day and contract as one integer that sorts in that order."""

from typing import Any

import numpy as np

from settlewatch.days import FIRST_DAY
from settlewatch.series.panel import Flags, Indexes
from settlewatch.store.bulk import Records

_DAY_BITS, _CONTRACT_BITS = 20, 23


def price_keys(market: Any, day: Any, contract: Any) -> Indexes:
    code = np.asarray(contract, np.int64)
    # Codes leave most numbers unused. Packed, they fit in 23 bits, and FRONT stays lowest.
    packed = np.where(code < 0, 0, 1 + (code // 10_000 * 13 + code // 100 % 100) * 46 + code % 100)
    days = np.asarray(day, np.int64) - FIRST_DAY
    return np.asarray((np.asarray(market, np.int64) << _DAY_BITS | days) << _CONTRACT_BITS | packed)


def keys_of(rows: Records) -> Indexes:
    return price_keys(rows["market_id"], rows["day"], rows["contract"])


def contract_keys(market: Any, contract: Any) -> Indexes:
    """For a market's contract, or for its series that follows one."""
    return np.asarray(np.asarray(market, np.int64) << 32 | np.asarray(contract, np.int64) + 1)


def locate(ordered: Indexes, wanted: Indexes) -> tuple[Indexes, Flags]:
    """Where each wanted key stands among ordered keys, and whether it is there at all."""
    if not len(ordered):
        return np.zeros(len(wanted), np.int64), np.zeros(len(wanted), np.bool_)
    at = np.minimum(np.searchsorted(ordered, wanted), len(ordered) - 1)
    return at, ordered[at] == wanted


def look_up(keys: Indexes, values: Any, wanted: Indexes, missing: float) -> Any:
    """The value of each wanted key. The keys are distinct, in any order."""
    order = np.argsort(keys)
    at, found = locate(keys[order], wanted)
    return np.where(found, values[order][at], missing) if len(keys) else np.full(len(at), missing)
