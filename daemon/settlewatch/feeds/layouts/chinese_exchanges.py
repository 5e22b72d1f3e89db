"""The daily and yearly files of China's futures exchanges: SHFE, INE, DCE, CZCE, CFFEX and GFEX."""

import re
from dataclasses import replace

import polars as pl

from settlewatch.errors import FeedError
from settlewatch.feeds.parsing.headings import role_key
from settlewatch.feeds.parsing.names import dates_in
from settlewatch.feeds.parsing.numbers import looks_like_number
from settlewatch.feeds.parsing.tables import Table
from settlewatch.settings.feeds import ReadOptions

# Each role's headings, best first. 前结算 and 昨结算 are the day before's, and 收盘 is a close.
_SETTLES = ("今结算", "今结算价", "结算价", "结算", "今收盘", "收盘价")
_DATES = ("交易日期", "交易日", "日期")
_TICKERS = ("合约代码", "合约", "品种月份", "品种代码", "代码", "合约名称")
_PRODUCTS = ("商品名称", "品种名称", "品种")
_MONTHS = ("交割月份",)
_TOTAL = re.compile("小计|合计|总计|^total$", re.IGNORECASE)
_TITLE_DATE = re.compile(r"\d{4}[-年/]\d\d?[-月/]\d\d?|(?<!\d)20\d{6}(?!\d)")
_BARE_MONTH = re.compile(r"(?:20)?\d\d(?:0[1-9]|1[0-2])")
_MOST_TITLES = 10
_SETTLE_IN_GBK = "结算".encode("gbk")


def encoding_of(data: bytes) -> str | None:
    """The encoding of a file that has the word for a settle in GBK near its start."""
    return "gb18030" if _SETTLE_IN_GBK in data[:2_000] else None


def exchange_table(table: Table, options: ReadOptions) -> Table | None:
    """The table with the role of each column, if it has the exchanges' heading for a settle."""
    headed = _with_headings(table)
    if headed is None:
        return None
    roles = _roles(headed)
    if "market" not in roles and not (options.market or options.columns.market):
        if "contract" not in roles:
            return replace(headed, known_roles=roles)
        raise FeedError(
            f"{table.name}: no column names each row's product; the exchange's file with "
            "contract codes, such as cu2501, can be read"
        )
    titles = headed.titles
    if "date" not in roles and (day := _trade_date(headed)):
        titles = [*titles, ["Trade date", day]]
    return _tidied(replace(headed, known_roles=roles, titles=titles))


def _with_headings(table: Table) -> Table | None:
    if table.headings:
        return table if _position(table.headings, _SETTLES) is not None else None
    titles: list[list[str]] = []
    for at, row in enumerate(table.top(), 1):
        if not "".join(row).isascii() and _position(row, _SETTLES) is not None:
            cells, lines = table.cells.slice(at), table.lines[at:]
            return replace(table, cells=cells, lines=lines, headings=row, titles=titles)
        if sum(map(looks_like_number, row)) > 1 or at > _MOST_TITLES:
            break
        titles.append(row)
    return None


def _position(headings: list[str], wanted: tuple[str, ...]) -> int | None:
    keys = list(map(role_key, headings))
    return next((keys.index(key) for key in wanted if key in keys), None)


def _roles(table: Table) -> dict[str, int]:
    wanted = {"settle": _SETTLES, "date": _DATES, "market": _TICKERS}
    tickers = _position(table.headings, _TICKERS)
    if tickers is None:
        wanted |= {"market": _PRODUCTS, "contract": _MONTHS}
    elif any(_BARE_MONTH.fullmatch(row[tickers]) for row in table.sample):
        wanted |= {"market": _PRODUCTS, "contract": _TICKERS}
    positions = {role: _position(table.headings, keys) for role, keys in wanted.items()}
    return {role: position for role, position in positions.items() if position is not None}


def _trade_date(table: Table) -> str:
    """The one date in the titles, or else in the file's name, where CFFEX gives it."""
    titles = " ".join(cell for row in table.titles for cell in row)
    found = set(_TITLE_DATE.findall(titles) or dates_in(table.file))
    return found.pop() if len(found) == 1 else ""


def _tidied(table: Table) -> Table:
    """The table without totals and thousands marks, and with a month such as 2501 in full."""
    cells, roles = table.cells, table.known_roles
    settles = cells.to_series(roles["settle"])
    # Semicolons show that a spreadsheet has saved the file again, perhaps with decimal commas.
    if settles.dtype == pl.String and table.separator != ";":
        cells = cells.with_columns(settles.str.replace(r"^\s*([1-9]\d{0,2}),(\d{3})\s*$", "$1$2"))
    if "contract" in roles:
        months = cells.to_series(roles["contract"]).cast(pl.String)
        cells = cells.with_columns(months.str.replace(r"^\s*(\d{4})\s*$", "20$1"))
    totals = table.column(0).where(_TOTAL.search)
    for position in roles.values():
        totals |= table.column(position).where(_TOTAL.search)
    skipped = {"notes, totals and repeated headings": int(totals.sum())}
    kept = replace(table, cells=cells.filter(~totals), lines=table.lines[~totals], skipped=skipped)
    return replace(kept, unended=False, cut_short=False) if totals[-1:].any() else kept
