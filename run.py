#!/usr/bin/env python3
"""Set up .venv in this checkout if need be, then run one of its programs.

    python3 run.py upstartnet fit example:wine --output wine.upstart
    python3 run.py pytest

It needs only Python 3.11 or later with pip, and installs nothing outside .venv.
"""

import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent
VENV = CHECKOUT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = PROGRAMS / ("python.exe" if os.name == "nt" else "python")


def install(extras: str) -> None:
    """Install the package with `extras`, unless that was done for this same pyproject.toml."""
    recipe = (CHECKOUT / "pyproject.toml").read_bytes() + os.fsencode(CHECKOUT)
    stamp = VENV / f"installed-{hashlib.sha256(recipe).hexdigest()[:16]}{extras}"
    if stamp.exists() and PYTHON.exists():
        return
    print(f"Installing upstartnet{extras} in {VENV}. This may take minutes.", file=sys.stderr)
    # Debian's Python can come with pip but without ensurepip; its pip can fill .venv from outside.
    has_ensurepip = importlib.util.find_spec("ensurepip") is not None
    if not PYTHON.exists():
        venv.create(VENV, symlinks=os.name != "nt", with_pip=has_ensurepip)
    pip = [PYTHON, "-m", "pip"]
    if not shutil.which("pip", path=PROGRAMS):
        pip = [sys.executable, "-m", "pip", "--python", PYTHON]
    options = ["--quiet", "--disable-pip-version-check", "--editable", f".{extras}"]
    if subprocess.call([*pip, "install", *options], cwd=CHECKOUT, stdout=sys.stderr):
        sys.exit("The installation failed; pip's messages above say why.")
    stamp.touch()


def main(command: list[str]) -> None:
    if not command or command[0].startswith("-"):
        sys.exit(__doc__)
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("upstartnet needs Python 3.11 or later.")
    install("[plot]" if command[0] == "upstartnet" else "[test]")
    program = shutil.which(command[0], path=PROGRAMS)
    if program is None:
        sys.exit(f"There is no program {command[0]!r} in {PROGRAMS}.")
    os.environ["PATH"] = os.pathsep.join([str(PROGRAMS), *os.get_exec_path()])
    if os.name == "nt":  # There, exec would return to the prompt at once.
        sys.exit(subprocess.call([program, *command[1:]]))
    os.execv(program, [program, *command[1:]])


if __name__ == "__main__":
    main(sys.argv[1:])
