"""Threads for kernels that release the GIL, and word of their progress."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Event, Lock, local
from typing import TypeVar

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

# Whoever sets this is told the share of a fit that is done, from 0 to 1, perhaps from any thread.
progress_listener: ContextVar[Callable[[float], None] | None] = ContextVar(
    "progress_listener", default=None
)
_this_thread = local()
_PIECE_ROWS = 16_384


def stop_if_abandoned() -> None:
    """End a worker's long task once its caller has left: Ctrl-C reaches only the main thread."""
    if hasattr(_this_thread, "abandoned") and _this_thread.abandoned.is_set():
        raise KeyboardInterrupt


def pieces_of(n_rows: int) -> list[slice]:
    """Spans of rows that are each worth a thread."""
    return [slice(start, start + _PIECE_ROWS) for start in range(0, n_rows, _PIECE_ROWS)]


def _attempt(function: Callable[[Item], Result], item: Item) -> Result:
    stop_if_abandoned()
    return function(item)


class Workers:
    """An ordered `map`. Work is split the same way at any thread count, so results agree."""

    def __init__(self, pool: ThreadPoolExecutor | None = None, silent: bool = False) -> None:
        self._pool = pool
        self._listener = None if silent else progress_listener.get()
        self._done, self._lock = 0.0, Lock()

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Apply `function` to each item. A worker may call this too, to share out a large task."""
        items = list(items)
        if self._pool is None or len(items) < 2:
            return [_attempt(function, item) for item in items]
        futures = [self._pool.submit(function, item) for item in items]
        own = {}
        if hasattr(_this_thread, "abandoned"):  # A worker that only waited could wait forever.
            for index in reversed(range(len(items))):
                if futures[index].cancel():
                    own[index] = _attempt(function, items[index])
        return [own[i] if i in own else future.result() for i, future in enumerate(futures)]

    def aside(self, task: Callable[[], Result]) -> Callable[[], Result]:
        """Start `task` if there are threads, and return a function that gets its result."""
        return task if self._pool is None else self._pool.submit(task).result

    def between(self, start: float, end: float) -> "Workers":
        """The same threads, for a part of the job that takes its progress from `start` to `end`."""
        part, listener = Workers(self._pool, silent=True), self._listener
        if listener is not None:
            part._listener = lambda done: listener(start + done * (end - start))
        return part

    def advance(self, share: float) -> None:
        """Count a further `share` of the whole job as done."""
        if self._listener is not None:
            with self._lock:
                self._done = min(self._done + share, 1.0)
                self._listener(self._done)


@contextmanager
def start_workers(n_jobs: int | None) -> Iterator[Workers]:
    """Threads that end with the block, so that none is left for a fork to lose."""
    n_threads = effective_n_jobs(n_jobs)
    if n_threads == 1:
        yield Workers()
        return
    abandoned = Event()
    pool = ThreadPoolExecutor(
        n_threads, initializer=setattr, initargs=(_this_thread, "abandoned", abandoned)
    )
    try:
        yield Workers(pool)
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()  # Finding them takes milliseconds.


_blas_lock, _blas_limit, _blas_holders = Lock(), ExitStack(), 0


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """BLAS sums in an order that depends on its threads, and a model must not.

    The limit is the whole process's, so the last of several concurrent fits lifts it.
    """
    global _blas_holders
    with _blas_lock:
        if not _blas_holders:
            _blas_limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _blas_holders += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_holders -= 1
            if not _blas_holders:
                _blas_limit.close()
