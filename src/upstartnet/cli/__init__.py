"""The command line: parse options, call the library, print.

Each module imports NumPy, pandas and the estimators inside its functions, so that `--help` is fast.
"""

import gc
import io
import sys

from upstartnet.cli.stopping import stop_promptly


def main() -> None:
    """Run the `upstartnet` program."""
    stop_promptly()
    gc.set_threshold(100_000)  # Importing and compiling make many objects, and little garbage.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Results do not depend on the locale.
    try:
        from upstartnet.cli.app import app
    except KeyboardInterrupt:
        sys.exit(130)
    app(prog_name="upstartnet", windows_expand_args=False)  # A glob in DATA is ours to expand.
