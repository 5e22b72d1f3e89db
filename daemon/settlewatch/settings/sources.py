"""Where prices come from."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from settlewatch.settings.feeds import ReadOptions, Text

SOURCE_NAME = r"\w[\w .-]{0,99}"


class Source(ReadOptions):
    """One place that the daemon polls for prices: a folder, a URL or a query."""

    name: str = Field(pattern=f"^{SOURCE_NAME}$")
    """Its name beside each price and in the metrics."""
    verifies: bool = False
    """It is the desk's reference, such as the exchange's own file. Its final prices are in force
    before other sources', and count as verified."""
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
    """How many days before today `{date}`, `{since}` and `:since` reach. An outage adds to it."""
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
