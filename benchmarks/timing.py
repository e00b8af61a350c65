"""Time, memory, and the machine that they were measured on."""

import platform
import re
import time
import timeit
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from joblib import cpu_count


def best_seconds(
    work: Callable[[], object], repeats: int = 1, clock: Callable[[], float] = time.process_time
) -> float:
    return min(timeit.repeat(work, timer=clock, repeat=repeats, number=1))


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
    versions = ", ".join(f"{name} {version(name)}" for name in ("numba", *packages))
    return (
        f"Measured on {cpu_count()} cores of {named[1] if named else platform.processor()}, "
        f"with Python {platform.python_version()}, {versions}."
    )
