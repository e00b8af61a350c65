"""What a model file holds, and where."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from upstartnet.errors import InputError
from upstartnet.fitted import Fitted
from upstartnet.model_file.archive import VERSION, read_archive, write_archive
from upstartnet.model_file.checks import require
from upstartnet.model_file.consistency import check_fitted
from upstartnet.model_file.migrate import migrate
from upstartnet.model_file.records import RecordReader, RecordWriter
from upstartnet.model_file.values import (
    array_from_json,
    array_to_json,
    frame_from_json,
    frame_to_json,
    value_from_json,
    value_to_json,
)

SINGLE, COMMITTEE, REGRESSOR = "UpstartClassifier", "UpstartForestClassifier", "UpstartRegressor"
ESTIMATORS = SINGLE, COMMITTEE, REGRESSOR
_ARRAYS = "arrays.bin"
# What a header of the wrong shape leads to, wherever it is first touched.
_MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


@dataclass(frozen=True, eq=False)
class SavedModel:
    """Everything in a model file."""

    estimator: str  # SINGLE, COMMITTEE or REGRESSOR.
    parameters: dict[str, Any]
    fitted: Fitted
    settings: dict[str, Any] | None = None
    pruning_path: pd.DataFrame | None = None


def write_model(path: str | os.PathLike[str], saved: SavedModel) -> None:
    """Replace `path` with a file that `read_model` accepts."""
    with _explaining(f"Cannot save the model to {os.fspath(path)}"):
        writer, settings, pruning_path = RecordWriter(), saved.settings, saved.pruning_path
        header = {
            "estimator": saved.estimator,
            "parameters": _converted(value_to_json, saved.parameters),
            # Labels may be of any type, so they are kept apart from the arrays of numbers.
            "classes": array_to_json(saved.fitted.classes),
            "model": writer.write(Fitted, replace(saved.fitted, classes=np.zeros(0))),
            "settings": None if settings is None else _converted(value_to_json, settings),
            "pruning_path": None if pruning_path is None else frame_to_json(pruning_path),
        }
        members = {_ARRAYS: bytes(writer.arrays)}
        _check(_assemble({"version": VERSION, **header}, members))
        write_archive(path, header, members)


def read_model(path: str | os.PathLike[str]) -> SavedModel:
    """The checked contents of a file."""
    with open(path, "rb") as file, _explaining(f"Cannot load {os.fspath(path)}"):
        header, members = read_archive(file)
        try:
            saved = _assemble(header, members)
            _check(saved)
        except _MALFORMED as error:
            fault = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
            raise InputError(f"it is inconsistent ({fault}). Save the model again") from None
    return saved


@contextmanager
def _explaining(failure: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{failure}: {error}.") from None


def _check(saved: SavedModel) -> None:
    kinds = (REGRESSOR,) if saved.fitted.is_regression else (SINGLE, COMMITTEE)
    require(saved.estimator in kinds, "the estimator is of an unknown kind")
    several = len(saved.fitted.networks) > 1
    require(saved.estimator == COMMITTEE or not several, "a single model has several networks")
    n_jobs = saved.parameters.get("n_jobs")  # The one parameter that prediction uses.
    require(isinstance(n_jobs, int | np.integer | None) and n_jobs != 0, "n_jobs is not a count")
    check_fitted(saved.fitted)


def _converted(convert: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: convert(value) for name, value in values.items()}


def _assemble(header: dict[str, Any], members: Mapping[str, bytes]) -> SavedModel:
    if header["version"] == VERSION:
        reader, settings = RecordReader(members[_ARRAYS]), header["settings"]
        fitted = reader.read(Fitted, header["model"])
        require(reader.n_unread == 0, "the arrays do not add up")
        fitted = replace(fitted, classes=array_from_json(header["classes"]))
    else:
        fitted, settings = migrate(header, members)
    return SavedModel(
        header["estimator"],
        _converted(value_from_json, header["parameters"]),
        fitted,
        None if settings is None else _converted(value_from_json, settings),
        None if header["pruning_path"] is None else frame_from_json(header["pruning_path"]),
    )
