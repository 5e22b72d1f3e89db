"""Excel workbooks, old and new."""

import io
import re
from collections.abc import Iterator
from zipfile import ZipFile

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from settlewatch.errors import FeedError
from settlewatch.feeds import limits
from settlewatch.feeds.parsing.bad_values import listed
from settlewatch.feeds.parsing.tables import Table, frame_of

_CELL_COLUMN = re.compile(rb""" r=["']([A-Z]{2,7})\d""")
_FAR_ROW = re.compile(rb""" r=["'][A-Z]*(\d{4,12})["']""")

_SHARED_CELL = re.compile(rb""" t=["']s["'][^>]*>\s*<(?:\w+:)?v>(\d{1,9})""")
_LONG_TEXT = 300


def read_workbook(data: bytes, name: str, wanted: str | None) -> Iterator[Table]:
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for sheet in _sheets(workbook, name, wanted):
            found = workbook.get_sheet_by_name(sheet, load_merged_cells=False)
            where = f"{name}, sheet {sheet!r}"
            cells = frame_of(where, found.to_python())
            lines = np.arange(cells.height) + (found.start or (0, 0))[0] + 1
            yield Table(where, name, cells, lines, "row", sheet)
    except CalamineError as error:
        raise FeedError(f"{name}: cannot be opened as a workbook ({error})") from None


def check_extent(archive: ZipFile, name: str) -> None:
    """Refuse a workbook that would fill the memory. Calamine allocates each sheet's rectangle."""
    shared = [archive.read(m) for m in archive.namelist() if m.endswith("sharedStrings.xml")]
    lengths = [len(text) for xml in shared for text in re.split(rb"<(?:\w+:)?si\b", xml)[1:]]
    for member in archive.namelist():
        if "worksheets/" in member:
            xml = archive.read(member)
            letters = max(set(_CELL_COLUMN.findall(xml)), key=lambda c: (len(c), c), default=b"Z")
            columns = sum((code - 64) * 26**place for place, code in enumerate(letters[::-1]))
            rows = max(map(int, set(_FAR_ROW.findall(xml))), default=1_000)
            limits.check(name, rows * columns, limits.MAX_SHEET_CELLS, "cells in a sheet")
            if rows * columns > limits.SPARE_CELLS:
                limits.check_density(name, len(xml), rows, columns)
            _check_shared_texts(xml, lengths, name)


def _check_shared_texts(xml: bytes, lengths: list[int], name: str) -> None:
    """Refuse a sheet that refers often to long shared texts, since each cell gets a copy."""
    if max(lengths, default=0) > _LONG_TEXT:
        used = (int(index) for index in _SHARED_CELL.findall(xml))
        copied = sum(lengths[index] for index in used if index < len(lengths))
        limits.check(name, copied, limits.SPARE_BYTES + 10 * len(xml), "bytes of repeated text")


def _sheets(workbook: CalamineWorkbook, name: str, wanted: str | None) -> list[str]:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    names = [sheet.name for sheet in sheets]
    if found := [sheet for sheet in names if sheet.strip().casefold() == wanted.casefold()]:
        return found
    raise FeedError(f"{name}: there is no sheet {wanted!r}. The sheets are {listed(names)}")
