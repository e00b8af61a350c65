"""Importing an optional dependency."""

from importlib import import_module
from types import ModuleType

from upstartnet.errors import MissingExtraError


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say how to install the `extra` that brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module.partition('.')[0]}, which could not be imported ({error}). "
            f'Install it with: pip install "upstartnet[{extra}]"'
        ) from error
