"""Replacing a file so that a failure leaves the earlier one intact."""

import errno
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def descriptor_of(path: str | os.PathLike[str]) -> int | None:
    """The open descriptor that a name such as /dev/stdout or /dev/fd/3 stands for."""
    name = os.path.abspath(path)
    if found := re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", name):
        return int(found[1])
    return {"/dev/stdout": 1, "/dev/stderr": 2}.get(name)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` if the block succeeds."""
    if Path(path).is_char_device() or Path(path).is_fifo():
        yield Path(path)  # A device or a pipe is written to, never replaced.
        return
    if (descriptor := descriptor_of(path)) is not None:
        # The shell opened the file, perhaps to append to it; opening it again would empty it.
        with TemporaryDirectory() as folder, open(descriptor, "wb", closefd=False) as stream:
            yield (scratch := Path(folder, "output"))
            with scratch.open("rb") as written:
                shutil.copyfileobj(written, stream)
        return
    target = Path(path).resolve()
    scratch = target.with_name(f".{secrets.token_hex(8)}{target.suffix}")
    try:
        scratch.touch(exist_ok=False)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    except OSError as error:
        if error.filename == str(scratch) or error.errno in _NO_ROOM:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        scratch.unlink(missing_ok=True)
