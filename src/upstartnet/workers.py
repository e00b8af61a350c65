"""Threads for kernels that release the GIL, and word of their progress."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event, Lock, get_ident
from typing import TypeVar

from joblib import effective_n_jobs

Item = TypeVar("Item")
Result = TypeVar("Result")

# Whoever sets this is told the share of a fit that is done, from 0 to 1, perhaps from any thread.
progress_listener: ContextVar[Callable[[float], None] | None] = ContextVar(
    "progress_listener", default=None
)


class Workers:
    """An ordered `map`. Work is split the same way at any thread count, so results agree."""

    def __init__(self, pool: ThreadPoolExecutor | None = None) -> None:
        self._pool, self._owner = pool, get_ident()
        self._listener, self._done, self._lock = progress_listener.get(), 0.0, Lock()
        self.abandoned = Event()

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Apply `function` to each item; a call from inside a worker runs in that worker."""
        items = list(items)
        if self._pool is not None and len(items) > 1 and get_ident() == self._owner:
            return list(self._pool.map(function, items))
        results = []
        for item in items:
            if self.abandoned.is_set():  # Ctrl-C reaches only the main thread.
                raise KeyboardInterrupt
            results.append(function(item))
        return results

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
    pool = ThreadPoolExecutor(n_threads)
    workers = Workers(pool)
    try:
        yield workers
    finally:
        workers.abandoned.set()
        pool.shutdown(cancel_futures=True)
