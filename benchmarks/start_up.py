"""How long a fresh process takes, against the imports that any scikit-learn job pays for.

python -m benchmarks.start_up Telco-Customer-Churn.csv Churn
"""

import argparse
import compileall
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import upstartnet
from benchmarks.common import machine, markdown_table


def process_seconds(arguments: list[str], repeats: int, cache: str | None = None) -> float:
    """The least processor time of a Python process, each with an empty cache unless given one."""
    times = []
    for _ in range(repeats):
        with TemporaryDirectory() as empty:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache or empty}
            before = sum(os.times()[2:4])
            command = [sys.executable, *arguments]
            subprocess.run(command, env=environment, check=True, capture_output=True)
            times.append(sum(os.times()[2:4]) - before)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("target")
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    compileall.compile_dir(Path(upstartnet.__file__).parent, quiet=1)  # As pip does.
    imports = process_seconds(["-c", "import sklearn.tree, pandas"], given.repeats + 1)
    rows = [("`import sklearn.tree, pandas`", f"{imports:.2f}", "1")]
    with TemporaryDirectory() as folder:
        model = str(Path(folder, "model.upstart"))
        fit = ["fit", given.data, "--target", given.target, "--output", model]
        for name, arguments, cache in (
            ("`--help`", ["--help"], None),
            ("`fit`, empty cache", fit, None),
            ("`fit`, warm cache", fit, folder),
            ("`predict`, empty cache", ["predict", model, given.data], None),
        ):
            repeats = given.repeats + bool(cache)
            seconds = process_seconds(["-m", "upstartnet", *arguments], repeats, cache)
            rows.append((name, f"{seconds:.2f}", f"{seconds / imports:.1f}"))
    print(machine("scikit-learn", "pandas"), end="\n\n")
    print(markdown_table(("Process", "Seconds", "Over the imports"), rows))


if __name__ == "__main__":
    main()
