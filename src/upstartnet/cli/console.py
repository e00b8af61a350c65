"""Messages and progress on stderr, results on stdout. Users' text is never read as markup."""

import functools
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from upstartnet.phrases import printable

_UNLIMITED_WIDTH = 1_000_000

messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
results = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str, style: str = "") -> None:
    """Write a message to stderr."""
    messages.print(Text("\n".join(map(printable, message.split("\n"))), style))


def warn(message: str) -> None:
    say(f"Warning: {message}", style="yellow")


def print_table(
    console: Console, header: Sequence[str], rows: Iterable[Sequence[object]], align: str
) -> None:
    """Print columns, each aligned by its "<" or ">" in `align`, with no cell cut short."""
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    for heading, side in zip(header, align, strict=True):
        table.add_column(Text(printable(heading)), justify="left" if side == "<" else "right")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    options = console.options.update(width=_UNLIMITED_WIDTH)
    for segments in console.render_lines(table, options, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        console.print(line)


@contextmanager
def progress(
    description: str, known_length: bool = True, hidden: bool = False
) -> Iterator[Callable[[float], None]]:
    """Show a bar on a terminal; the function yielded takes the share done, from 0 to 1."""
    from rich.progress import Progress, TimeElapsedColumn

    columns = *Progress.get_default_columns()[:3], TimeElapsedColumn()
    hidden = hidden or not messages.is_terminal
    with Progress(
        *columns, console=messages, transient=True, redirect_stdout=False, disable=hidden
    ) as bar:
        task = bar.add_task(description, total=1 if known_length else None)
        yield lambda share: bar.update(task, completed=share)


@contextmanager
def reporting_to(bar: Callable[[float], None], start: float = 0, span: float = 1) -> Iterator[None]:
    """Have any fit inside the block move a progress bar over this `span` of its length."""
    from upstartnet.workers import progress_listener

    token = progress_listener.set(lambda share: bar(start + span * share))
    try:
        yield
    finally:
        progress_listener.reset(token)


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Say once that kernels are being compiled, as the cache logs for each one that it lacks."""
    log, say_once = logging.getLogger("upstartnet.kernel_cache"), functools.cache(say)

    def announce(record: logging.LogRecord) -> bool:
        say_once(record.getMessage())
        return False

    log.setLevel(logging.INFO)
    log.addFilter(announce)
    try:
        yield
    finally:
        log.removeFilter(announce)
