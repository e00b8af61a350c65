"""The one way in which this package compiles a hot loop."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **options: Any) -> Function:
    # Kernels release the GIL and run under a thread pool: `prange` is not safe after a fork.
    # The cache misses edits in other files, so a kernel calls only kernels of its own file.
    options |= {"nogil": True, "error_model": "numpy"}
    # Processes that fill the cache at once can mix up one kernel's signatures. So a kernel that
    # Python calls has just one, and a private one is cached only as part of its callers.
    with suppress(RuntimeError):  # No cache folder is writable.
        if not function.__name__.startswith("_"):
            return cast(Function, numba.njit(cache=True, **options)(function))
    return cast(Function, numba.njit(**options)(function))


def kernel(function: Function) -> Function:
    """Compile with strict IEEE arithmetic, in the order written."""
    return _compile(function)


def training_kernel(function: Function) -> Function:
    """Compile with sums free to be reordered into vector lanes; never for prediction."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def frozen(array: Any, dtype: Any = None) -> np.ndarray:
    """A read-only, C-ordered view: each other order or flag would compile a kernel again."""
    view = np.ascontiguousarray(array, dtype=dtype).view()
    view.flags.writeable = False
    return view
