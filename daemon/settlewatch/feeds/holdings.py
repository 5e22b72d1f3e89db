"""Read a table of positions, point values and currencies."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl


@dataclass(frozen=True)
class Holding:
    market: str
    contract: int
    position: float | None
    point_value: float | None
    currency: str | None


def read_holdings(path: Path) -> list[Holding]:
    return [
        Holding(row["market"], 0, row.get("position"), row.get("point_value"), row.get("currency"))
        for row in pl.read_csv(path.read_bytes()).iter_rows(named=True)
    ]
