"""Find the market that a user names."""

from difflib import get_close_matches

from sqlalchemy import Connection

from settlewatch.errors import NotFound
from settlewatch.store import figures, markets
from settlewatch.store.markets import Market


def find_market(connection: Connection, name: str, *other_spellings: str) -> Market:
    """In any letter case."""
    keys = [spelling.strip().casefold() for spelling in (name, *other_spellings)]
    found = markets.find_markets(connection, keys)
    for key in keys:
        if key in found:
            return found[key]
    known = {market.casefold(): market for market in figures.market_names(connection).values()}
    close = " or ".join(known[key] for key in get_close_matches(keys[0][:100], known, n=3))
    raise NotFound(f"no market {name[:100]!r}" + (f"; did you mean {close}?" if close else ""))


def find_series_market(connection: Connection, name: str) -> Market:
    """The market called `name`, or that of the series `MARKET 2027-03`."""
    market, _, contract = name.strip().rpartition(" ")
    return find_market(connection, name, *([market] if contract[:4].isdigit() else []))
