"""CME's FIXML settlement files, such as cme.settle.20241118.s.xml.

Each MktDataFull element has one instrument and its figures, of which type 6 is the settle.
"""

import re
from collections import Counter
from dataclasses import replace
from xml.parsers import expat

from settlewatch.errors import FeedError
from settlewatch.feeds.parsing.tables import NoTable, Table, rows_table

_START = re.compile(rb"\s*(?:<[?!][^>]*>\s*)*<(?:\w+:)?FIXML\b")
_HEADINGS = ("Symbol", "Exchange", "Contract month", "Expiry", "Trade date", "Settle")
_SETTLE, _OF_PREVIOUS_DAY, _LAST_TRADE_DATE = "6", "4", "7"
_DAILY = re.compile(r"(\d{6})(?!00)(\d\d)")


def is_fixml(data: bytes) -> bool:
    return bool(_START.match(data[:2_000]))


def fixml_table(data: bytes, name: str) -> Table:
    """A row for each future. A file with `.e.` in its name holds the early settles."""
    messages = _Messages(name)
    try:
        messages.parser.Parse(data, True)
    except expat.ExpatError as error:
        raise FeedError(f"{name}: the XML is damaged or incomplete ({error})") from None
    if not messages.rows and not messages.skipped:
        raise NoTable(f"{name}: is FIXML, but holds no settlement prices")
    table = rows_table(name, _HEADINGS, messages.rows, messages.lines)
    return replace(table, skipped=messages.skipped, titles=[["Preliminary"]] * (".e." in name))


class _Messages:
    """Collects the settles as the parser passes, so that no tree of the whole file is built."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.rows: list[tuple[str, ...]] = []
        self.lines: list[int] = []
        self.skipped: Counter[str] = Counter()
        self.batch_date = self.day = ""
        self.instrument: dict[str, str] = {}
        self.parser = expat.ParserCreate("utf-8")
        self.parser.StartElementHandler = self._start
        self.parser.StartDoctypeDeclHandler = self._refuse_doctype

    def _refuse_doctype(self, *_: object) -> None:
        # A DOCTYPE's entities can expand a small file without end.
        raise FeedError(f"{self.name}: has a DOCTYPE, which CME's files do not")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        match tag.rpartition(":")[2]:
            case "Batch":
                self.batch_date = attributes.get("BizDt", "")
            case "MktDataFull":
                self.day, self.instrument = attributes.get("BizDt", self.batch_date), {}
            case "Instrmt":
                self.instrument = attributes
            case "Evnt" if attributes.get("EventTyp") == _LAST_TRADE_DATE:
                self.instrument["LastTrdDt"] = attributes.get("Dt", "")
            case "Full" if attributes.get("Typ") == _SETTLE:
                if attributes.get("OpenClsSettlFlag") != _OF_PREVIOUS_DAY:
                    self._add(attributes.get("Px", ""))

    def _add(self, settle: str) -> None:
        said = self.instrument
        if "StrkPx" in said or "PutCall" in said:
            self.skipped["option rows"] += 1
        elif said.get("SecTyp", "FUT") != "FUT":
            self.skipped["instruments that are not futures"] += 1
        else:
            code = said.get("ID") or said.get("Sym", "")
            month = _DAILY.sub(r"\1 D\2", said.get("MMY", ""))
            expiry = said.get("LastTrdDt") or said.get("MatDt", "")
            self.rows.append((code, said.get("Exch", ""), month, expiry, self.day, settle))
            self.lines.append(self.parser.CurrentLineNumber)
