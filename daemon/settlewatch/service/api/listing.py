"""Rows as a response, written by the same code as the commands' output."""

from collections.abc import Iterable
from io import StringIO
from typing import Literal

from fastapi import Response
from pydantic import BaseModel

from settlewatch.reports.export import Row, write_csv, write_json

Format = Literal["json", "csv", "csv-excel"]


def listing(rows: Iterable[Row], model: type[BaseModel], form: Format, name: str) -> Response:
    out = StringIO()
    if form == "json":
        write_json(rows, out)
        return Response(out.getvalue(), media_type="application/json")
    if form == "csv-excel":
        out.write("\N{BYTE ORDER MARK}")  # without it Excel does not read the file as UTF-8
    write_csv(rows, out, list(model.model_fields))
    download = {"Content-Disposition": f'attachment; filename="settlewatch-{name}.csv"'}
    return Response(out.getvalue(), media_type="text/csv", headers=download)
