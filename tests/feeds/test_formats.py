"""The same prices in every format, and inputs that are damaged or too large."""

import csv
import gzip
import io
import json
import zipfile
from contextlib import suppress
from datetime import date, datetime

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st

from settlewatch.errors import FeedError
from settlewatch.feeds import limits
from tests.feeds.readers import prices, read, refusal

HEADINGS = ["market", "contract", "date", "settle"]
ROWS = [
    ["26", "2024-03", date(2024, 1, 18), 1.234],
    ["Café", "2024-03", date(2024, 1, 18), -37.63],
    ["Café", "2024-05", date(2024, 1, 19), 1500.0],
]
EXPECTED = [(market, contract, str(day), settle) for market, contract, day, settle in ROWS]
FRAME = pl.DataFrame(ROWS, HEADINGS, orient="row")
CSV = FRAME.write_csv()


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def xlsx(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return written(book.save)


def xls():
    book = xlwt.Workbook()
    sheet = book.add_sheet("Prices")
    for r, row in enumerate([HEADINGS, *ROWS]):
        for c, cell in enumerate(row):
            style = xlwt.easyxf(num_format_str="M/D/YY" if isinstance(cell, date) else "general")
            sheet.write(r + 2, c + 1, cell, style)
    return written(book.save)


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def pandas_json(orient):
    frame = pd.DataFrame(ROWS, columns=HEADINGS)
    return frame.assign(date=frame["date"].astype(str)).to_json(orient=orient)


FORMATS = {
    "utf-8 with mark": lambda: CSV.encode("utf-8-sig"),
    "utf-16": lambda: CSV.replace(",", "\t").encode("utf-16"),
    "cp1252": lambda: CSV.replace("\n", "\r\n").encode("cp1252"),
    "gzip": lambda: gzip.compress(CSV.encode()),
    "zip": lambda: zipped({"README": "Notes, in full.", "a/p.csv": CSV, "a/._p.csv": b"\0\5"}),
    "xlsx": lambda: xlsx(Notes=[["Made", date(2024, 2, 1)]], Prices=[HEADINGS, *ROWS], Blank=[]),
    "xls": xls,
    "parquet": lambda: written(FRAME.write_parquet),
    "parquet of narrow types": lambda: written(
        FRAME.with_columns(
            pl.col("settle").cast(pl.Float32),
            pl.col("market").cast(pl.Categorical),
            pl.col("date").cast(pl.Datetime).dt.replace_time_zone("Asia/Tokyo"),
            tags=[1, 2],
        ).write_parquet
    ),
    "json": FRAME.write_json,
    "json lines": FRAME.write_ndjson,
    "json envelope": lambda: f'{{"ok": true, "result": {{"rows": {FRAME.write_json()}}}}}',
    "json columns": lambda: json.dumps(FRAME.to_dict(as_series=False), default=str),
    "pandas columns": lambda: pandas_json("columns"),
    "pandas split": lambda: pandas_json("split"),
}


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_gives_the_same_prices(kind):
    assert prices(FORMATS[kind]()) == EXPECTED


@pytest.mark.parametrize("kind", FORMATS)
def test_damage_is_refused_or_read_but_never_a_crash(kind):
    data, random = FORMATS[kind](), np.random.default_rng(4)
    data = data.encode() if isinstance(data, str) else data
    refused = 0
    for at in random.integers(0, len(data), 15):
        for damaged in (data[:at], data[:at] + random.bytes(2) + data[at + 2 :]):
            try:
                read(damaged)
            except FeedError as error:
                refused += str(error).startswith("prices.csv")
    assert refused


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    st.sampled_from(",;\t|"),
    st.booleans(),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.permutations(range(4)),
    st.sampled_from(["", "Settlements, daily; all markets\n\n"]),
)
def test_text_saved_in_any_ordinary_way(separator, comma, quoting, end, order, title):
    out = io.StringIO()
    rows = [[*row[:3], str(row[3]).replace(".", "," if comma else ".")] for row in ROWS]
    writer = csv.writer(out, delimiter=separator, quoting=quoting, lineterminator=end)
    writer.writerows([row[i] for i in order] for row in [HEADINGS, *rows])
    assert prices(title + out.getvalue()) == EXPECTED


CELLS = [
    "", "date", "Date", "settle", "close", "market", "contract", "expiry", "status", "month",
    "Ticker", "2024-01-18", "01/02/2024", "45309", "5", "1,5", "1.234", "0", ".", "CL", "CLH24",
    "H4", "2024-03", "Total", "final", "117'205", "#", "strike", "contract day", "year", "a,\0",
]  # fmt: skip


@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(
    st.lists(st.lists(st.sampled_from(CELLS), max_size=5), max_size=6),
    st.sampled_from([{}, {"wide": True}, {"trade_date": "2024-01-02"}, {"market": "X"}]),
)
def test_any_jumble_of_cells_is_refused_or_keeps_the_contract(rows, options):
    with suppress(FeedError):
        found = read("\n".join(map("\t".join, rows)), **options).prices
        assert found["settle"].is_finite().all()
        assert not found.select("market", "contract", "day").is_duplicated().any()


def test_typed_numbers_are_not_subject_to_the_decimal_mark():
    rows = [["date", "settle"], [datetime(2024, 1, 18, 16), 1.234], ["19.01.2024", "1.234,5"]]  # noqa: DTZ001
    assert [row[3] for row in prices(xlsx(Data=rows))] == [1.234, 1234.5]


def test_sheets_and_packed_files_name_their_series():
    rows = [["date", "close"], ["2024-01-18", 5]]
    book = xlsx(Gold=rows, Silver=rows)
    assert [row[0] for row in prices(book)] == ["Gold", "Silver"]
    assert [row[0] for row in prices(book, "Ag.xlsx", sheet="silver")] == ["Ag"]
    assert "The sheets are 'Gold', 'Silver'" in refusal(book, sheet="Tin")
    text = "date,close\n2024-01-18,5\n"
    assert [row[0] for row in prices(zipped({"x/CL.csv": text, "NG.csv": text}))] == ["CL", "NG"]


def test_one_bad_packed_file_refuses_the_archive():
    archive = zipped({"a.csv": CSV, "b.csv": "date,close\n2024-01-18,five\n"})
    assert refusal(archive, "all.zip").startswith("all.zip/b.csv, line 2: settle 'five'")


def test_an_encoding_can_be_named():
    data = "market,date,settle\nЗолото,2024-01-18,5\n".encode("cp1251")
    assert prices(data, encoding="cp1251")[0][0] == "Золото"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"<!DOCTYPE html><p>Sign in</p>", "is a web page"),
        (b"%PDF-1.7", "is not CSV, Excel, Parquet or JSON"),
        (gzip.compress(CSV.encode())[:-9], "damaged or incomplete"),
        (b'[{"date": "2024-01-18",', "is not valid JSON"),
        (b"[" * 100_000, "nested too deeply"),
    ],
    ids=range(6),
)
def test_what_is_no_table_says_so(data, message):
    assert message in refusal(data)


@pytest.mark.parametrize(
    ("limit", "value", "data", "what"),
    [
        ("MAX_BYTES", 50, CSV, "50 bytes"),
        ("MAX_BYTES", 999, gzip.compress(b"0" * 1_000), "999 bytes unpacked"),
        ("MAX_BYTES", 999, zipped({"a": "0" * 600, "b": "0" * 600}), "999 bytes unpacked"),
        ("MAX_ROWS", 2, CSV, "2 rows"),
        ("MAX_ROWS", 2, written(FRAME.write_parquet), "2 rows"),
        ("MAX_COLUMNS", 3, CSV, "3 columns"),
        ("MAX_COLUMNS", 3, FRAME.write_json(), "3 columns"),
    ],
    ids=range(7),
)
def test_limits(monkeypatch, limit, value, data, what):
    monkeypatch.setattr(limits, limit, value)
    assert f"over the limit of {what}" in refusal(data)


def test_a_far_cell_is_refused_before_its_rectangle_is_allocated():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "date", 1
    assert "cells in a sheet" in refusal(written(book.save))
