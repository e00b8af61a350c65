"""Checking a command's output path before the work, and not after it."""

import os
from contextlib import suppress
from pathlib import Path

from upstartnet.errors import InputError


def check_output(output: Path, *inputs: str | Path) -> None:
    """Stop if `output` cannot be written, or would replace a file that `inputs` name."""
    from upstartnet.files.sources import files_named

    if output.is_char_device() or output.is_fifo():
        return
    folder = output.resolve().parent
    if output.is_dir():
        raise InputError(f"--output {output} is a folder. Give the name of a file.")
    if not folder.is_dir():
        raise InputError(f"--output {output}: there is no folder {folder}.")
    if not os.access(folder, os.W_OK):
        raise InputError(f"--output {output}: no permission to write in {folder}.")
    for given in inputs:
        with suppress(FileNotFoundError):
            if any(map(output.samefile, files_named(str(given)))):
                raise InputError(f"--output {output} is also an input. Choose another name.")
