"""The files that DATA names, and opening them."""

import bz2
import errno
import glob
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from upstartnet.errors import InputError
from upstartnet.files.options import Format

_FORMATS: dict[str, Format] = {
    **dict.fromkeys((".csv", ".txt", ".data", ".dat", ".psv"), "csv"),
    **dict.fromkeys((".tsv", ".tab"), "tsv"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    **dict.fromkeys((".svm", ".svmlight", ".libsvm"), "svmlight"),
    ".arff": "arff",
}
_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip, rb"BZh\d1AY": bz2, b"\xfd7zXZ": lzma}
_HIDDEN = re.compile(r"(^|/)([._]|~\$)")


@dataclass(frozen=True)
class Source:
    """An open file, which can be read from the start more than once."""

    name: str
    file: IO[bytes]

    @property
    def share(self) -> float:
        """How much of the file has been read."""
        return self.file.tell() / max(os.fstat(self.file.fileno()).st_size, 1)

    def opening(self) -> bytes:
        self.file.seek(0)
        return self.file.read(8)

    @contextmanager
    def text(self, encoding: str) -> Iterator[IO[str]]:
        """The file as text, unpacked if it is compressed."""
        opening = self.opening()
        self.file.seek(0)
        unpackers = [module for magic, module in _UNPACKERS.items() if re.match(magic, opening)]
        stream = unpackers[0].open(self.file) if unpackers else self.file
        text = io.TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding)
        try:
            yield text
        except UnicodeError:
            raise InputError(
                f"{self.name} is not {encoding} text. Name its encoding with --encoding: usually "
                'cp1252 for a CSV file from Excel on Windows, and utf-16 for "Unicode text".'
            ) from None
        except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
            raise InputError(f"{self.name} is damaged or cut short: {error}") from None
        finally:
            if not self.file.closed:
                text.detach()


def is_example(data: str) -> bool:
    return data.lower().startswith("example:") and not os.path.exists(data)


def files_named(data: str) -> list[str]:
    """The file, the tables in a folder, or the matches of a glob, with part2 before part10."""
    data = os.path.expanduser(data)
    if os.path.isdir(data):
        if not (found := _tables_in(data)):
            raise InputError(f"The folder {data} has no tables, such as .csv or .parquet files.")
    elif data == "-" or os.path.exists(data):
        return [data]
    elif not (found := {name for hit in glob.glob(data, recursive=True) for name in _parts(hit)}):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), data)
    return sorted(found, key=lambda name: (re.sub(r"\d+", lambda n: n[0].zfill(20), name), name))


def _parts(match: str) -> set[str]:
    """Spark and Dask write a table as a folder, named like sales.parquet or year=2024."""
    name = Path(match).name
    if os.path.isdir(match) and (format_by_name(name) or "=" in name):
        return _tables_in(match)
    is_marker = name == "_SUCCESS"
    return {str(Path(match))} if os.path.isfile(match) and not is_marker else set()


def _tables_in(folder: str) -> set[str]:
    paths = (path for path in Path(folder).rglob("*") if path.stem.lower() != "readme")
    shown = (path for path in paths if not _HIDDEN.search(path.relative_to(folder).as_posix()))
    return {str(path) for path in shown if path.is_file() and format_by_name(path.name)}


@contextmanager
def opened(name: str) -> Iterator[Source]:
    """Open a file. Standard input or a pipe is first copied to disk, so that it can be sought."""
    if os.path.isfile(name) and name != "-":
        with open(name, "rb") as file:
            yield Source(name, file)
        return
    given = nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb")  # noqa: SIM115
    with given as pipe, TemporaryFile() as copy:
        shutil.copyfileobj(pipe, copy)
        copy.flush()
        yield Source("standard input" if name == "-" else name, copy)


def format_by_name(name: str) -> Format | None:
    return _FORMATS.get(Path(re.sub(r"\.(gz|bz2|xz)$", "", name.lower())).suffix)


def format_of(source: Source, encoding: str) -> Format:
    """The format, by the file's opening where that tells, or else by its name."""
    opening, named = source.opening(), format_by_name(source.name)
    if not opening:
        raise InputError(f"{source.name} is empty.")
    if opening.startswith(b"PAR1") and (named != "csv" or b"\x15" in opening):
        return "parquet"
    if opening.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "excel"
    if named in ("parquet", "arff", "svmlight"):
        return named
    with source.text(encoding) as text:
        head = text.read(1 << 16)
        if head.count("\0") > len(head) / 4:
            raise UnicodeError
    lines = [line for line in map(str.strip, head.split("\n")) if line and line[0] not in "%#"]
    if lines and lines[0].lower().startswith("@relation"):
        return "arff"
    if any(re.match(r"[-+.\d]+([ \t]+(qid|\d+):[-+.\deE]+)+(\s|$)", line) for line in lines[:5]):
        return "csv" if re.search("[,;]", lines[0].partition("#")[0]) else "svmlight"
    return "csv"  # Its separator is told from the text, whatever the name says.
