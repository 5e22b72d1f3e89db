"""How to read a file that does not explain itself."""

import codecs
from datetime import date
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from settlewatch.contracts import contract_code
from settlewatch.settings.section import Section

Fraction = Literal["8ths", "32nds", "64ths"]
DateOrder = Literal["dmy", "mdy", "ymd"]
Evening = Literal["same_day", "next_day"]
DecimalMark = Literal["point", "comma"]


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Text = Annotated[str, Field(min_length=1)]
Texts = Annotated[list[str], BeforeValidator(_listed)]


class ColumnHeadings(Section):
    """Headings of the columns that are not recognised by themselves, in any letter case."""

    date: Text | None = None
    """The trade date."""
    settle: Text | None = None
    """The settle price."""
    market: Text | None = None
    """The market's name, or a ticker such as CLZ24."""
    contract: Text | None = None
    """The contract in any usual spelling, or its month where there is a year column."""
    year: Text | None = None
    """The contract's year."""
    day: Text | None = None
    """The delivery day of a daily contract."""
    expiry: Text | None = None
    """The contract's last trade date."""
    status: Text | None = None
    """The mark that says whether a settle is preliminary or final."""


class Scale(Section):
    """A factor for the prices of a feed that changed its unit."""

    factor: float = Field(gt=0)
    """Multiplies each price: 0.01 turns cents into dollars."""
    since: date | None = None
    """The first trade date it applies to. It holds until a later scale starts."""
    market: Text | None = None
    """The market it applies to, after aliases. By default, all that have no scale of their own."""


class ReadOptions(Section):
    market: Text | None = None
    """The market of a file that holds one series. By default, its ticker or file name."""
    contract: Text | None = None
    """The contract of a file that holds one and does not name it, such as 2024-12."""
    daily_contracts: bool = False
    """Take a contract or expiry date as a contract of its own, never as that month's."""
    trade_date: date | Literal["filename"] | None = None
    """The trade date of a file with no date column, or `filename` to take it from the name."""
    columns: ColumnHeadings = Field(default_factory=ColumnHeadings)
    """Which column holds what."""
    ignore: Texts = Field(default_factory=list)
    """Headings of columns to leave unread."""
    wide: bool = False
    """Read every column but the date as a series, even where the headings leave doubt."""
    where: dict[str, Texts] = Field(default_factory=dict)
    """Keep only the rows with one of these values under each heading. `*` matches any text."""
    aliases: dict[str, Text] = Field(default_factory=dict)
    """The market that each of the vendor's symbols stands for."""
    scale: list[Scale] = Field(default_factory=list)
    """Factors for the prices, each from a start date."""
    date_order: DateOrder | None = None
    """How to read dates such as 01/02/2024. Needed only where the column leaves it open."""
    evening: Evening | None = None
    """The trade date of a time after noon: `next_day` where it marks the start of a session."""
    decimal: DecimalMark | None = None
    """The decimal mark, for prices such as 1,234. Needed only where the file leaves it open."""
    missing: Texts = Field(default_factory=list)
    """Further marks that mean "no price", such as -999."""
    sheet: Text | None = None
    """The worksheet to read. By default, all that hold prices."""
    encoding: Text | None = None
    """The encoding of text that is not UTF-8, UTF-16 or Windows-1252."""
    preliminary: bool = False
    """Take prices as preliminary unless the file marks them final."""

    @field_validator("contract")
    @classmethod
    def _known_contract(cls, label: str | None) -> str | None:
        if label is not None:
            contract_code(label)
        return label

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            return name and codecs.lookup(name).name
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding; try one such as cp1250") from None
