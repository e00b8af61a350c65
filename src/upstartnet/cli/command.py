"""What every command shares: groups of options, and errors without a traceback."""

import functools
import inspect
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import Field, field, fields, is_dataclass
from typing import Annotated, Any, NoReturn

import typer

from upstartnet.cli.console import announcing_compilation, say, warn
from upstartnet.errors import UpstartError


def flag(metavar: str | None, help: str, *names: str, default: Any = None, **limits: Any) -> Any:
    """An option: the default of a command's parameter, or of a field of a group of options."""
    option = typer.Option(*names, metavar=metavar, help=help, **limits)
    return field(default=default, metadata={"option": option})


def switch(name: str, help: str) -> Any:
    return flag(None, help, name, default=False)


def as_command(function: Callable[..., None]) -> Callable[..., None]:
    """Wrap `function` for Typer, with each dataclass parameter spread into its `flag`s."""
    declared = inspect.signature(function, eval_str=True).parameters.values()
    groups: Any = {p.name: p.annotation for p in declared if is_dataclass(p.annotation)}

    @functools.wraps(function)
    def command(**given: Any) -> None:
        with _plain_errors(), _plain_warnings(), announcing_compilation():
            for name, group in groups.items():
                given[name] = group(**{f.name: given.pop(f.name) for f in fields(group)})
            function(**given)

    plain = [(p.name, p.annotation, p.default) for p in declared if p.name not in groups]
    grouped = [(f.name, f.type, f) for group in groups.values() for f in fields(group)]
    parameters = [_parameter(*described) for described in (*plain, *grouped)]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _parameter(name: str, hint: Any, default: Any) -> inspect.Parameter:
    if isinstance(default, Field):
        hint, default = Annotated[hint, default.metadata["option"]], default.default
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=hint)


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
