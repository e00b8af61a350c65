"""What a model file holds, and where."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from upstartnet.errors import InputError
from upstartnet.fitted import LOG_LOSS, Fitted
from upstartnet.model.scale import Scale
from upstartnet.model_file import tables
from upstartnet.model_file.archive import read_archive, write_archive
from upstartnet.model_file.consistency import check_fitted
from upstartnet.model_file.corrections import pack_corrections, unpack_corrections
from upstartnet.model_file.profiles import pack_profiles, unpack_profiles
from upstartnet.model_file.values import (
    array_from_json,
    array_to_json,
    frame_from_json,
    frame_to_json,
    value_from_json,
    value_to_json,
)
from upstartnet.network.checks import require
from upstartnet.network.layer import NEURON, NODE
from upstartnet.network.record import Network
from upstartnet.network.spread import Spread
from upstartnet.network.terms import FACTOR
from upstartnet.table.schema import Schema

SINGLE, COMMITTEE, REGRESSOR = "UpstartClassifier", "UpstartForestClassifier", "UpstartRegressor"
_FLOAT = np.dtype("<f8")
_ARRAYS = {"nodes": NODE, "neurons": NEURON, "terms": FACTOR, "weights": _FLOAT, "answers": _FLOAT}
_SINCE_VERSION_2 = {"tests": FACTOR, **tables.ARRAYS}
_PROFILES = ("profiles", "readable_profiles")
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
        _check(saved)
        networks: dict[int | str, Network] = dict(enumerate(saved.fitted.networks))
        if saved.fitted.spread is not None:
            networks["spread"] = saved.fitted.spread.network
        members = {
            _member(index, name): content
            for index, network in networks.items()
            for name, content in _packed(network).items()
        }
        header = _header(saved)
        for name in _PROFILES:
            header[name], members[f"{name}.bin"] = pack_profiles(getattr(saved.fitted, name))
        header["corrections"], packed = pack_corrections(saved.fitted)
        write_archive(path, header, members | packed)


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


def _member(index: int | str, name: str) -> str:
    return f"networks/{index}/{name}.bin"


def _packed(network: Network) -> dict[str, bytes]:
    arrays = vars(network) | tables.tables_to_arrays(network.tables)
    types = _ARRAYS | _SINCE_VERSION_2
    return {name: arrays[name].astype(dtype, copy=False).tobytes() for name, dtype in types.items()}


def _check(saved: SavedModel) -> None:
    kinds = (REGRESSOR,) if saved.fitted.is_regression else (SINGLE, COMMITTEE)
    require(saved.estimator in kinds, "the estimator is of an unknown kind")
    several = len(saved.fitted.networks) > 1
    require(saved.estimator == COMMITTEE or not several, "a single model has several networks")
    n_jobs = saved.parameters.get("n_jobs")  # The one parameter that prediction uses.
    require(isinstance(n_jobs, int | np.integer | None) and n_jobs != 0, "n_jobs is not a count")
    check_fitted(saved.fitted)


def _header(saved: SavedModel) -> dict[str, Any]:
    fitted, spread = saved.fitted, saved.fitted.spread
    return {
        "estimator": saved.estimator,
        "parameters": _each(value_to_json, saved.parameters),
        "positive": fitted.positive,
        "scale": fitted.scale and asdict(fitted.scale),
        "tallies": fitted.tallies,
        "constraints": list(fitted.constraints),
        "target": fitted.target,
        "loss": fitted.loss,
        "spread": spread
        and {"quantiles": spread.quantiles.tolist(), "never_negative": spread.never_negative},
        "classes": array_to_json(fitted.classes),
        "schema": fitted.schema.to_json(),
        "networks": [
            {"vote": vote, "cumulative": bool(network.cumulative), "floor": float(network.floor)}
            for vote, network in zip(fitted.votes.tolist(), fitted.networks, strict=True)
        ],
        "importances": fitted.importances.tolist(),
        "effect_importances": [own.tolist() for own in fitted.effect_importances],
        "table_hash": fitted.table_hash,
        "settings": None if saved.settings is None else _each(value_to_json, saved.settings),
        "pruning_path": None if saved.pruning_path is None else frame_to_json(saved.pruning_path),
    }


def _each(convert: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: convert(value) for name, value in values.items()}


def _assemble(header: dict[str, Any], members: Mapping[str, bytes]) -> SavedModel:
    classes, entries = array_from_json(header["classes"]), header["networks"]
    if header["version"] == 1:
        empty = (_member(i, name) for i in range(len(entries)) for name in _SINCE_VERSION_2)
        members = {**members, **dict.fromkeys(empty, b"")}
    profiles: dict[str, Any] = {
        name: unpack_profiles(header.get(name), members.get(f"{name}.bin", b""))
        for name in _PROFILES
    }
    effect_importances = header.get("effect_importances", ())
    fitted = Fitted(
        schema=Schema.from_json(header["schema"]),
        classes=classes,
        positive=header.get("positive", 1),
        scale=None if header.get("scale") is None else Scale(**header["scale"]),
        tallies=tuple((float(a), float(b)) for a, b in header.get("tallies", ())),
        constraints=tuple(header.get("constraints", ())),
        networks=tuple(
            _network(members, index, entry, len(classes)) for index, entry in enumerate(entries)
        ),
        votes=np.array([entry["vote"] for entry in entries], np.float64),
        target=header["target"],
        loss=header.get("loss", LOG_LOSS),
        spread=None if header.get("spread") is None else _spread(members, header["spread"]),
        importances=np.array(header["importances"], np.float64),
        table_hash=header["table_hash"],
        effect_importances=tuple(np.array(own, np.float64) for own in effect_importances),
        **profiles,
    )
    fitted = unpack_corrections(fitted, header.get("corrections"), members)
    settings, path = header["settings"], header["pruning_path"]
    return SavedModel(
        header["estimator"],
        _each(value_from_json, header["parameters"]),
        fitted,
        None if settings is None else _each(value_from_json, settings),
        None if path is None else frame_from_json(path),
    )


def _spread(members: Mapping[str, bytes], entry: Any) -> Spread:
    network = _network(members, "spread", {"cumulative": True, "floor": 0.0}, 2)
    return Spread(network, np.array(entry["quantiles"], np.float64), entry["never_negative"])


def _network(members: Mapping[str, bytes], index: int | str, entry: Any, n_classes: int) -> Network:
    cumulative, floor = entry["cumulative"], entry["floor"]
    require(isinstance(floor, float), "a network's floor is not a number")
    require(isinstance(cumulative, bool), "a network does not say whether it is cumulative")
    nodes, neurons, terms, weights, answers = (
        np.frombuffer(members[_member(index, name)], dtype) for name, dtype in _ARRAYS.items()
    )
    later = {n: np.frombuffer(members[_member(index, n)], t) for n, t in _SINCE_VERSION_2.items()}
    tests = later.pop("tests")
    return Network(
        nodes,
        neurons,
        terms.reshape(-1, 2),
        weights,
        answers.reshape(-1, n_classes),
        cumulative,
        floor,
        tables.tables_from_arrays(later, nodes["n_neurons"]),
        tests,
    )
