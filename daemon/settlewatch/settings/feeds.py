"""Where prices come from, and how to read a file that does not explain itself."""

import codecs
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from settlewatch.contracts import contract_code
from settlewatch.settings.section import Section

Fraction = Literal["8ths", "32nds", "64ths"]
DateOrder = Literal["dmy", "mdy", "ymd"]
Evening = Literal["same_day", "next_day"]
DecimalMark = Literal["point", "comma"]

SOURCE_NAME = r"\w[\w .-]{0,99}"


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Text = Annotated[str, Field(min_length=1)]
Texts = Annotated[list[str], BeforeValidator(_listed)]


class Columns(Section):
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
    columns: Columns = Field(default_factory=Columns)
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


class Source(ReadOptions):
    """One place that the daemon polls for prices: a folder, a URL or a query."""

    name: str = Field(pattern=f"^{SOURCE_NAME}$")
    """Its name beside each price and in the metrics."""
    folder: Path | None = None
    """A folder of price files. They are read in every cycle and stay where they are."""
    pattern: Text = "*"
    """Which of the folder's files to read, such as `*.csv`."""
    url: str | None = Field(None, pattern=r"^(https?://|\$\{)", repr=False)
    """An HTTP(S) address. It may hold `{date}`, `{today:%Y%m%d}`, `{since}` and `${VARIABLE}`."""
    headers: dict[str, str] = Field(default_factory=dict, repr=False)
    """Request headers. Write `${VARIABLE}` to take a secret from the environment."""
    query: Text | None = None
    """A SQL query that returns a table of prices. It may use `:since` and `:today`."""
    database: Text | None = Field(None, repr=False)
    """The SQLAlchemy URL that the query runs on. It may hold `${VARIABLE}`."""
    poll_minutes: float = Field(15, ge=0, le=10_080)
    """How often the URL or query is polled."""
    lookback_days: int = Field(7, ge=0, le=36_600)
    """How many days before today `{date}`, `{since}` and `:since` reach back."""
    timeout_seconds: float = Field(60, gt=0, le=3_600)
    """The longest that one poll of the URL or query may take, retries included."""
    retries: int = Field(3, ge=0, le=10)
    """How often a failed request is repeated within one poll."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(kind is not None for kind in (self.folder, self.url, self.query)) != 1:
            raise ValueError("give exactly one of folder, url and query")
        if (self.query is None) != (self.database is None):
            raise ValueError("query and database go together")
        if self.headers and self.url is None:
            raise ValueError("headers need a url")
        return self
