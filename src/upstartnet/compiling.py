"""The one way in which this package compiles a hot loop. Numba is imported when one first runs."""

from collections.abc import Callable
from functools import update_wrapper
from threading import Lock
from typing import Any

import numpy as np

# NumPy scores so many rows in the time that it takes to load a kernel, and a call costs it as much
# as so many rows.
FEW_ROWS, _ROWS_A_CALL = 16_384, 512


class Kernel:
    """A function that is compiled, or loaded from the cache, at its first call."""

    _loading = Lock()

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        update_wrapper(self, function)
        self.py_func, self._options = function, options
        self.dispatcher: Any = None
        self._rows_spared = 0
        self._is_private = function.__name__.startswith("_")  # Only kernels call such a one.

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        if self._is_private:
            return self.py_func(*arguments, **named)
        return (self.dispatcher or self._load())(*arguments, **named)

    def __reduce__(self) -> str:
        return self.py_func.__qualname__

    @property
    def _numba_type_(self) -> Any:
        """What Numba asks of a global, so that one kernel can call another."""
        return self._load()._numba_type_

    def pays_for(self, n_rows: int) -> bool:
        """Whether to call this and not NumPy code that gives the same bits.

        NumPy stands in until it has spent about as long as loading the kernel would take.
        """
        self._rows_spared += n_rows + _ROWS_A_CALL
        return self.dispatcher is not None or self._rows_spared >= FEW_ROWS

    def _load(self) -> Any:
        import numba

        from upstartnet.kernel_cache import cache_for

        with self._loading:
            if self.dispatcher is None:
                # Kernels release the GIL for a thread pool: `prange` is not safe after a fork.
                options: Any = dict(self._options, nogil=True, error_model="numpy")
                options["no_cfunc_wrapper"] = True  # Each wrapper takes time to compile.
                options["no_cpython_wrapper"] = self._is_private
                dispatcher: Any = numba.njit(**options)(self.py_func)
                # The cache misses edits in other files, so a kernel calls only those of its own.
                # Processes that fill it at once can mix up a kernel's signatures. So one that
                # Python calls has just one, and a private one is cached as part of its callers.
                if not self._is_private:
                    dispatcher._cache = cache_for(self.py_func)
                self.dispatcher = dispatcher
        return self.dispatcher


def kernel(function: Callable[..., Any]) -> Kernel:
    """Compile with strict IEEE arithmetic, in the order written."""
    return Kernel(function)


def training_kernel(function: Callable[..., Any]) -> Kernel:
    """Compile with sums free to be reordered into vector lanes; never for prediction."""
    return Kernel(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def frozen(array: Any, dtype: Any = None) -> np.ndarray:
    """A read-only, C-ordered view: each other order or flag would compile a kernel again."""
    view = np.ascontiguousarray(array, dtype=dtype).view()
    view.flags.writeable = False
    return view
