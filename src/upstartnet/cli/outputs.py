"""Checking a command's output path before the work, and not after it."""

import os
import sys
from pathlib import Path

from upstartnet.atomic import descriptor_of
from upstartnet.errors import InputError


def check_output(output: Path, *inputs: str | Path) -> None:
    """Stop if `output` cannot be written, or would replace a file that `inputs` name."""
    if output.is_char_device() or output.is_fifo():
        return
    folder = output.resolve().parent
    if output.is_dir():
        raise InputError(f"--output {output} is a folder. Give the name of a file.")
    if not folder.is_dir():
        raise InputError(f"--output {output}: there is no folder {folder}.")
    if not os.access(folder, os.W_OK) and descriptor_of(output) is None:
        raise InputError(f"--output {output}: no permission to write in {folder}.")
    if output.exists() and any(_names(given, output) for given in inputs):
        raise InputError(f"--output {output} would overwrite what is also an input. Change it.")


def _names(given: str | Path, output: Path) -> bool:
    from upstartnet.files.sources import files_named

    try:
        files = [sys.stdin.fileno()] if given == "-" else files_named(str(given))
        return any(os.path.samefile(file, output) for file in files)
    except OSError:  # It is absent, or a stream with no file behind it.
        return False
