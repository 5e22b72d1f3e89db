"""The command-line form of the options that say how to read a price file."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from settlewatch.settings.feeds import ReadOptions


def _option(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help)


One = str | None
Many = list[str] | None

Market = Annotated[
    One,
    _option("--market", "NAME", "The market of a one-series file. By default its ticker or name."),
]
Contract = Annotated[
    One, _option("--contract", "YYYY-MM", "The contract of a file that does not name its own.")
]
TradeDate = Annotated[
    One, _option("--trade-date", "DATE", "For a file with no date column; or `filename`.")
]
Columns = Annotated[
    Many,
    _option(
        "--column",
        "ROLE=HEADING",
        "Name the column for date, settle, market, contract, year, day, expiry or status.",
    ),
]
Ignore = Annotated[Many, _option("--ignore", "HEADING", "Leave a column unread.")]
Where = Annotated[
    Many, _option("--where", "HEADING=VALUE", "Keep only such rows. `*` matches any text.")
]
Aliases = Annotated[Many, _option("--alias", "SYMBOL=MARKET", "Rename a vendor's symbol.")]
Scales = Annotated[
    Many, _option("--scale", "[MARKET=]FACTOR[@DATE]", "Multiply prices, from a date on.")
]
DateOrder = Annotated[One, _option("--date-order", "dmy|mdy|ymd", "How to read 01/02/2024.")]
Evening = Annotated[
    One, _option("--evening", "same_day|next_day", "The trade date of a time after noon.")
]
DecimalMark = Annotated[One, _option("--decimal", "point|comma", "The decimal mark.")]
Missing = Annotated[Many, _option("--missing", "MARK", "A further mark for no price.")]
Sheet = Annotated[One, _option("--sheet", "NAME", "Read only this worksheet.")]
Encoding = Annotated[
    One, _option("--encoding", "NAME", "For text that is not UTF-8, UTF-16 or Windows-1252.")
]
Wide = Annotated[bool, typer.Option("--wide", help="Read each column but the date as a series.")]
DailyContracts = Annotated[
    bool, typer.Option("--daily-contracts", help="Take each expiry date as a contract of its own.")
]
Preliminary = Annotated[
    bool, typer.Option("--preliminary", help="Take prices as preliminary unless marked final.")
]

_FLAGS = {"columns": "--column", "aliases": "--alias"}


def read_options(base: "ReadOptions", **given: Any) -> "ReadOptions":
    """`base` with what was typed. A mapping adds to the base's, and anything else replaces it."""
    from pydantic import ValidationError

    from settlewatch.settings.feeds import ReadOptions

    values = base.model_dump(include=set(ReadOptions.model_fields))
    values["columns"] |= {k.lower(): v for k, v in _pairs("columns", given.pop("columns"))}
    values["aliases"] |= dict(_pairs("aliases", given.pop("aliases")))
    wanted = _pairs("where", given.pop("where"))
    values["where"] |= {key: [v for k, v in wanted if k == key] for key, _ in wanted}
    given["scale"] = [_scale(text) for text in given["scale"] or ()]
    try:
        return ReadOptions.model_validate(values | {k: v for k, v in given.items() if v})
    except ValidationError as error:
        problem = error.errors()[0]
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            message = f"the roles are {', '.join(type(base.columns).model_fields)}"
        raise typer.BadParameter(message, param_hint=_flag(str(problem["loc"][0]))) from None


def _flag(field: str) -> str:
    return _FLAGS.get(field, f"--{field.replace('_', '-')}")


def _pairs(field: str, texts: Many) -> list[tuple[str, str]]:
    pairs = []
    for text in texts or ():
        # Symbols such as CL=F hold the sign themselves.
        key, sign, value = text.rpartition("=") if field == "aliases" else text.partition("=")
        if not key or not sign:
            raise typer.BadParameter(f"{text!r} is not NAME=VALUE", param_hint=_flag(field))
        pairs.append((key.strip(), value.strip()))
    return pairs


def _scale(text: str) -> dict[str, str | None]:
    market, _, rest = text.rpartition("=")
    factor, _, since = rest.partition("@")
    return {"market": market or None, "factor": factor, "since": since or None}
