"""Classifiers and regressors for tables, small enough to read, edit and sign off."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from upstartnet.errors import UpstartError
    from upstartnet.estimators.classifier import UpstartClassifier
    from upstartnet.estimators.forest import UpstartForestClassifier
    from upstartnet.estimators.loading import load
    from upstartnet.estimators.regressor import UpstartRegressor
    from upstartnet.frean import FreanUpstartClassifier

__version__ = "0.1.0"
__all__ = [
    "FreanUpstartClassifier",
    "UpstartClassifier",
    "UpstartError",
    "UpstartForestClassifier",
    "UpstartRegressor",
    "load",
]

# Imported on first use: scikit-learn and Numba take seconds, and `--help` needs neither.
_HOMES = {
    "FreanUpstartClassifier": "frean",
    "UpstartClassifier": "estimators.classifier",
    "UpstartError": "errors",
    "UpstartForestClassifier": "estimators.forest",
    "UpstartRegressor": "estimators.regressor",
    "load": "estimators.loading",
}
_PUBLIC_MODULES = ("dask", "export", "plot")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in _PUBLIC_MODULES:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
