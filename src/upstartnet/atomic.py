"""Replacing a file so that a failure leaves the earlier one intact."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` if the block succeeds."""
    if Path(path).is_char_device() or Path(path).is_fifo():
        yield Path(path)  # A device or a pipe is written to, never replaced.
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
        if error.filename == str(scratch):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        scratch.unlink(missing_ok=True)
