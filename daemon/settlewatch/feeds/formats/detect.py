"""Tell a file's format by its first bytes, and open the tables in it."""

import io
import stat
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from settlewatch.errors import FeedError
from settlewatch.feeds import limits
from settlewatch.feeds.formats.parquet import read_parquet
from settlewatch.feeds.formats.text import text_table
from settlewatch.feeds.parsing.tables import NoTable, Table

TextReader = Callable[[bytes, str], Table]

_MOST_LAYERS = 3


def load(path: Path) -> bytes:
    """The bytes of a file or pipe."""
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise FeedError(f"{path}: is a folder; name the files in it")
        limits.check(path.name, status.st_size, limits.MAX_BYTES, "bytes")
        with path.open("rb") as file:
            return file.read() if status.st_size else file.read(limits.MAX_BYTES + 1)
    except OSError as error:
        raise FeedError(f"{path}: cannot be read ({error.strerror})") from error


def open_tables(
    data: bytes, name: str, sheet: str | None = None, read_text: TextReader = text_table
) -> Iterator[Table | NoTable]:
    """Each sheet or packed file, as a table or as the reason why it is none.

    `read_text` is given the bytes and name of whatever is in no binary format.
    """
    limits.check(name, len(data), limits.MAX_BYTES, "bytes")
    return _Opener(sheet, read_text, len(data)).open(data, name, 0)


@dataclass
class _Opener:
    sheet: str | None
    read_text: TextReader
    size: int
    unpacked: int = 0
    members: int = 0

    def open(self, data: bytes, name: str, layer: int) -> Iterator[Table | NoTable]:
        limits.check(name, layer, _MOST_LAYERS, "archives inside each other")
        if data.startswith(b"\x1f\x8b"):
            yield from self.open(self._gunzip(data, name), name, layer + 1)
        elif data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            yield from self._unzip(data, name, layer)
        elif data.startswith(b"\xd0\xcf\x11\xe0"):
            from settlewatch.feeds.formats.workbooks import read_workbook

            yield from read_workbook(data, name, self.sheet)
        elif data.startswith(b"PAR1"):
            yield read_parquet(data, name)
        else:
            yield self._text(data, name)

    def _text(self, data: bytes, name: str) -> Table | NoTable:
        try:
            return self.read_text(data, name)
        except NoTable as reason:
            return reason

    def _count(self, name: str, size: int) -> None:
        self.unpacked += size
        limits.check_packing(name, self.size, self.unpacked)

    def _gunzip(self, data: bytes, name: str) -> bytes:
        import gzip

        try:
            # Measure first, so that refusing a huge file takes no memory.
            with gzip.open(io.BytesIO(data)) as file:
                while chunk := file.read(2**20):
                    self._count(name, len(chunk))
            return gzip.decompress(data)
        except (OSError, EOFError, zlib.error) as error:
            raise FeedError(f"{name}: the gzip file is damaged or incomplete ({error})") from None

    def _unzip(self, data: bytes, name: str, layer: int) -> Iterator[Table | NoTable]:
        from lzma import LZMAError
        from zipfile import BadZipFile, ZipFile

        try:
            archive = ZipFile(io.BytesIO(data))
            self.members += len(archive.infolist())
            limits.check(name, self.members, limits.MAX_MEMBERS, "packed files")
            self._count(name, sum(member.file_size for member in archive.infolist()))
            if "xl/workbook.xml" in archive.namelist():
                from settlewatch.feeds.formats.workbooks import check_extent, read_workbook

                check_extent(archive, name)
                yield from read_workbook(data, name, self.sheet)
                return
            if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
                yield NoTable(f"{name}: is an office document; save it as xlsx or CSV")
                return
            for member in archive.infolist():
                file = member.filename.rpartition("/")[2]
                if file and not file.startswith("."):
                    with archive.open(member) as packed:
                        content = packed.read(member.file_size)
                    for table in self.open(content, f"{name}/{member.filename}", layer + 1):
                        yield replace(table, file=file) if isinstance(table, Table) else table
        except (
            BadZipFile,
            LZMAError,
            OSError,
            EOFError,
            RuntimeError,
            ValueError,
            zlib.error,
        ) as e:
            raise FeedError(
                f"{name}: the zip file is damaged, incomplete or locked ({e})"
            ) from None
