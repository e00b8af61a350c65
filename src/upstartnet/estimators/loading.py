"""Saving an estimator to a model file, and getting it back."""

import os
from typing import Any

import upstartnet
from upstartnet.estimators.base import BaseUpstart
from upstartnet.fitted import fitted_of
from upstartnet.model_file.contents import (
    COMMITTEE,
    REGRESSOR,
    SINGLE,
    SavedModel,
    read_model,
    write_model,
)


def save(model: BaseUpstart, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to `path`, which is replaced only if that succeeds."""
    fitted = fitted_of(model, "saved")
    ancestors = {ancestor.__name__ for ancestor in type(model).__mro__}
    estimator = next((name for name in (COMMITTEE, REGRESSOR) if name in ancestors), SINGLE)
    parameters = _known_parameters(estimator, model.get_params(deep=False))
    settings, pruning_path = (getattr(model, name, None) for name in ("settings_", "pruning_path_"))
    write_model(path, SavedModel(estimator, parameters, fitted, settings, pruning_path))


def load(path: str | os.PathLike[str]) -> Any:
    """The classifier, committee or regressor that `save` wrote to `path`.

    No code in the file is run. A truncated, foreign, inconsistent or newer file raises an
    `UpstartError` that is also a `ValueError`.
    """
    saved = read_model(path)
    parameters = _known_parameters(saved.estimator, saved.parameters)
    model = getattr(upstartnet, saved.estimator)(**parameters)
    model._adopt(saved.fitted)
    model._adopt_choices(saved.settings, saved.pruning_path)
    return model


def _known_parameters(estimator: str, parameters: dict[str, Any]) -> dict[str, Any]:
    """Without those of a subclass or of a later release, which prediction does not need."""
    known = getattr(upstartnet, estimator)().get_params(deep=False)
    return {name: value for name, value in parameters.items() if name in known}
