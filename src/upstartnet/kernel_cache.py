"""Numba's cache of compiled kernels, made to survive damaged files and unwritable folders."""

import logging
import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, NullCache

_log = logging.getLogger(__name__)


class _Cache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            found = super().load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise anything.
            found = None
            with suppress(OSError):
                self.flush()
        if found is None:
            _log.info("First run of this kind: compiling kernels, which later runs reuse.")
        return found

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except Exception:  # The disk is full, or a damaged index could not be replaced.
            _warn_of_unwritable(os.environ.get("NUMBA_CACHE_DIR") or self.cache_path)


def cache_for(function: Callable[..., Any]) -> Any:
    try:
        return _Cache(function)
    except (RuntimeError, OSError):  # Numba found no folder that it may write in.
        _warn_of_unwritable(os.environ.get("NUMBA_CACHE_DIR") or str(Path(__file__).parent))
        return NullCache()


@cache
def _warn_of_unwritable(folder: str) -> None:
    warnings.warn(
        f"Kernels cannot be kept in {folder}, so every run spends time compiling them. "
        "Set NUMBA_CACHE_DIR to a folder that can be written.",
        stacklevel=2,
    )
