"""Rows as a response, written by the same code as the commands' output."""

from collections.abc import Iterable
from io import BytesIO, StringIO
from typing import Literal

from fastapi import Response
from pydantic import BaseModel

from settlewatch.reports.export import Row, write_csv, write_json, write_xlsx

Format = Literal["json", "csv", "csv-excel", "xlsx"]

_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def listing(rows: Iterable[Row], model: type[BaseModel], form: Format, name: str) -> Response:
    """Answer with the rows, as a download called `name` unless they are JSON."""
    text, keys = StringIO(), list(model.model_fields)
    if form == "json":
        write_json(rows, text)
        return Response(text.getvalue(), media_type="application/json")
    if form == "xlsx":
        workbook = BytesIO()
        write_xlsx(rows, workbook, keys)
        return _download(workbook.getvalue(), _XLSX, f"{name}.xlsx")
    if form == "csv-excel":
        text.write("\N{BYTE ORDER MARK}")  # without it Excel does not read the file as UTF-8
    write_csv(rows, text, keys)
    return _download(text.getvalue(), "text/csv", f"{name}.csv")


def _download(content: str | bytes, media_type: str, file: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="settlewatch-{file}"'}
    return Response(content, media_type=media_type, headers=headers)
