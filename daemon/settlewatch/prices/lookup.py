"""Find the market that a user names."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from sqlalchemy import Connection

from settlewatch.errors import NotFound
from settlewatch.store import markets
from settlewatch.store.markets import Market

_MOST_HINTS = 3


def find_market(connection: Connection, name: str, *other_spellings: str) -> Market:
    """Find a market by its name in any letter case, or say what may have been meant."""
    keys = [spelling.strip().casefold() for spelling in (name, *other_spellings)]
    found = markets.find_markets(connection, keys)
    for key in keys:
        if key in found:
            return found[key]
    close = _suggestions(connection, keys[:1], 3)[keys[0]]
    raise NotFound(f"no market {name[:100]!r}" + (f"; did you mean {close}?" if close else ""))


def find_series_market(connection: Connection, name: str) -> Market:
    """The market called `name`, or that of the series `MARKET 2027-03`."""
    market, _, contract = name.strip().rpartition(" ")
    return find_market(connection, name, *([market] if contract[:4].isdigit() else []))


def unmatched_names(connection: Connection, names: Iterable[str]) -> list[str]:
    """List the names that no market with prices has, the first few with a likely correction."""
    wanted = {name.casefold(): name for name in names}
    missing = sorted(wanted.keys() - markets.known_keys(connection, wanted))
    if not missing:
        return []
    hints = _suggestions(connection, missing[:_MOST_HINTS], 1)
    named = [f"{wanted[key]} ({hint}?)" if hint else wanted[key] for key, hint in hints.items()]
    return named + [wanted[key] for key in missing[_MOST_HINTS:]]


def _suggestions(connection: Connection, keys: Sequence[str], most: int) -> dict[str, str]:
    known = {market.casefold(): market for market in markets.market_names(connection).values()}
    close = {key: get_close_matches(key[:100], known, most) for key in keys}
    return {key: " or ".join(known[match] for match in close[key]) for key in keys}
