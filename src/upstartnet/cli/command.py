"""What every command shares: groups of options, and errors without a traceback."""

import functools
import inspect
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from typing import Any, NoReturn, get_type_hints

import typer

from upstartnet.cli.console import announcing_compilation, say, warn
from upstartnet.errors import UpstartError


def as_command(function: Callable[..., None]) -> Callable[..., None]:
    """Wrap `function` for Typer, which sees a dataclass parameter as one option for each field."""
    hints = get_type_hints(function, include_extras=True)
    groups = {name: hint for name, hint in hints.items() if _is_group(hint)}

    @functools.wraps(function)
    def command(**given: Any) -> None:
        with _plain_errors(), _plain_warnings(), announcing_compilation():
            for name, group in groups.items():
                given[name] = group(**{f.name: given.pop(f.name) for f in fields(group)})
            function(**given)

    parameters = [
        parameter
        for owner in (function, *groups.values())
        for parameter in _keyword_parameters(owner)
        if parameter.name not in groups
    ]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _is_group(hint: Any) -> bool:
    return isinstance(hint, type) and is_dataclass(hint)


def _keyword_parameters(owner: Callable[..., Any]) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(owner, eval_str=True).parameters.values():
        yield parameter.replace(kind=parameter.KEYWORD_ONLY)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
        sys.stdout.flush()
    except KeyboardInterrupt:
        _stop("Interrupted.", 130)
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(141) from None
    except UpstartError as error:
        _stop(f"Error: {error}")
    except OSError as error:
        _stop(f"Error: {error.filename}: {error.strerror}" if error.filename else f"Error: {error}")
    except MemoryError:
        _stop("Error: out of memory. Use fewer rows or columns, or train with --dask.")


def _stop(message: str, status: int = 1) -> NoReturn:
    say(message, style="red")
    raise typer.Exit(status) from None


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """Print each distinct warning once, without a source line."""
    warn_once = functools.cache(warn)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: warn_once(str(message))
        yield
