"""Tables, timing and page writing for every benchmark."""

import platform
import re
import time
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import cpu_count
from sklearn.datasets import make_classification

from upstartnet.atomic import replacing

DOCS = Path(__file__).parents[1] / "docs"


def read_table(path: Path) -> tuple[pd.DataFrame, pd.Series]:
    """A benchmark table and its labels, read as text from the column `class`."""
    frame = pd.read_csv(path, dtype={"class": str}, na_values="?")
    return frame.drop(columns="class"), frame["class"]


def paper_manifest(folder: Path) -> pd.DataFrame:
    """The tables of the paper's Table 3; `file` is empty for those that are not to be had."""
    listed = pd.read_csv(folder / "manifest.csv", index_col="name")
    listed.loc["ZOO", "file"] = "zoo.csv"
    return listed


def speed_table() -> tuple[np.ndarray, np.ndarray]:
    """A million rows by 28 columns: the first 800,000 train, and the rest test."""
    return make_classification(
        1_000_000, 28, n_informative=14, n_clusters_per_class=4, random_state=0
    )


def best_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The shortest wall-clock time of `work`."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_bytes(pid: int | str = "self") -> int:
    """The most memory that a running process has held, as Linux tells it."""
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def forget_peak_bytes() -> None:
    Path("/proc/self/clear_refs").write_text("5")


def machine(*packages: str) -> str:
    """The hardware, and the versions of `packages`, as a sentence."""
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", *packages))
    return (
        f"Measured on {cpu_count()} cores of {named[1] if named else platform.processor()}, "
        f"with Python {platform.python_version()}, {versions}."
    )


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def write_page(name: str, text: str) -> None:
    with replacing(DOCS / name) as scratch:
        scratch.write_text(text.strip() + "\n", encoding="utf-8")
