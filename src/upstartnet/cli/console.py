"""Messages and progress on stderr, results on stdout. Users' text is never read as markup."""

import functools
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")

messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
results = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def printable(text: object) -> str:
    """`text` with control characters spelled out, so that a cell cannot drive the terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], str(text))


def say(message: str, style: str = "") -> None:
    """Write a message to stderr."""
    messages.print(Text(printable(message), style))


def warn(message: str) -> None:
    say(f"Warning: {message}", style="yellow")


def counted(number: int, noun: str, plural: str = "") -> str:
    """A number with its noun, as in 1 row or 1,200 rows."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def print_table(
    console: Console, header: Sequence[str], rows: Iterable[Sequence[object]], align: str
) -> None:
    """Print columns, each aligned by its "<" or ">" in `align`, with no cell cut short."""
    lines = [[Text(printable(cell)) for cell in line] for line in (header, *rows)]
    widths = [max(cell.cell_len for cell in column) for column in zip(*lines, strict=True)]
    for line in lines:
        for cell, width, side in zip(line, widths, align, strict=True):
            cell.align("left" if side == "<" else "right", width)
        joined = Text("  ", "bold" if line is lines[0] else "").join(line)
        joined.rstrip()
        console.print(joined)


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
def reporting_to(listener: Callable[[float], None]) -> Iterator[None]:
    """Have any fit inside the block tell `listener` how far it is."""
    from upstartnet.workers import progress_listener

    token = progress_listener.set(listener)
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
