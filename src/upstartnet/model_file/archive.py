"""The zip container, with bounds on what a file may unpack to."""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from io import BytesIO
from typing import IO, Any

from upstartnet.atomic import replacing
from upstartnet.errors import InputError

FORMAT, VERSION = "upstartnet", 3
MOST_BYTES = 4 << 30
MOST_HEADER_BYTES = 64 << 20
# A file may unpack to this allowance plus so many times its own size.
_ALLOWANCE, _MOST_GROWTH = 32 << 20, 100
_HEADER = "header.json"
# What zipfile and json raise on damaged bytes.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
_FOREIGN = "it is not an upstartnet model. Pass a file written by `upstartnet fit` or model.save"


def write_archive(
    path: str | os.PathLike[str], header: dict[str, Any], members: Mapping[str, bytes]
) -> None:
    """Replace `path`; the same content gives the same bytes."""
    stamped = {"format": FORMAT, "version": VERSION, **header}
    members = {_HEADER: json.dumps(stamped, allow_nan=False).encode(), **members}
    unpacked = sum(map(len, members.values()))
    _require_within_limits(unpacked, len(members[_HEADER]))
    packed = _pack(members, zipfile.ZIP_DEFLATED)
    if _grows_too_much(len(packed), unpacked):
        packed = _pack(members, zipfile.ZIP_STORED)
    with replacing(path) as scratch:
        scratch.write_bytes(packed)


def read_archive(file: IO[bytes]) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The header of a file in a known version, and its other members by name."""
    if file.read(2) != b"PK":
        raise InputError(_FOREIGN)
    try:
        with zipfile.ZipFile(file) as archive:
            if _HEADER not in archive.namelist():
                raise InputError(_FOREIGN)
            _check_directory(archive, file.seek(0, os.SEEK_END))
            header = json.loads(_unpack(archive, _HEADER))
            _check_version(header)
            names = [name for name in archive.namelist() if name != _HEADER]
            return header, {name: _unpack(archive, name) for name in names}
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"it is truncated or damaged ({error}). Copy or save it again") from None


def _pack(members: Mapping[str, bytes], method: int) -> bytes:
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            entry = zipfile.ZipInfo(name)  # Dated 1980, whenever it is written,
            entry.create_system, entry.external_attr = 3, 0o644 << 16  # and on whatever system.
            archive.writestr(entry, content, method)
    return buffer.getvalue()


def _unpack(archive: zipfile.ZipFile, name: str) -> bytes:
    with archive.open(name) as member:
        # Asking for a size bounds the work even if the directory understates it.
        return member.read(archive.getinfo(name).file_size + 1)


def _grows_too_much(packed: int, unpacked: int) -> bool:
    return unpacked > _ALLOWANCE + _MOST_GROWTH * packed


def _require_within_limits(unpacked: int, header_bytes: int) -> None:
    if unpacked > MOST_BYTES or header_bytes > MOST_HEADER_BYTES:
        raise InputError(
            f"it is too large: the limit is {MOST_BYTES >> 30} GiB unpacked, with a header of "
            f"{MOST_HEADER_BYTES >> 20} MiB. Train fewer or smaller networks"
        )


def _check_directory(archive: zipfile.ZipFile, file_bytes: int) -> None:
    entries = archive.infolist()
    unpacked = sum(entry.file_size for entry in entries)
    _require_within_limits(unpacked, archive.getinfo(_HEADER).file_size)
    if _grows_too_much(file_bytes, unpacked):
        raise InputError(
            f"it is too large once unpacked: {unpacked:,} bytes from {file_bytes:,}, "
            "which no saved model does. Save the model again"
        )
    if len({entry.filename for entry in entries}) < len(entries):
        raise zipfile.BadZipFile("a member appears twice")
    if any(e.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for e in entries):
        raise zipfile.BadZipFile("a member is not stored or deflated")


def _check_version(header: Any) -> None:
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise InputError(_FOREIGN)
    version = header.get("version")
    if type(version) is not int or version < 1:
        raise ValueError("its header has no version")
    if version > VERSION:
        raise InputError(
            f"it is in a newer format (version {version}; this release reads up to {VERSION}). "
            "Upgrade with: pip install --upgrade upstartnet"
        )
