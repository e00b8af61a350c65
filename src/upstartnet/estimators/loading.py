"""Getting an estimator back from a model file."""

import os
from typing import Any

import upstartnet
from upstartnet.model_file.contents import read_model


def load(path: str | os.PathLike[str]) -> Any:
    """The classifier, committee or regressor that `save` wrote to `path`.

    No code in the file is run. A truncated, foreign, inconsistent or newer file raises an
    `UpstartError` that is also a `ValueError`.
    """
    saved = read_model(path)
    model = getattr(upstartnet, saved.estimator)()
    known = model.get_params(deep=False)  # Prediction needs none that a later release may add.
    model.set_params(**{name: value for name, value in saved.parameters.items() if name in known})
    model._adopt(saved.fitted)
    model._adopt_choices(saved.settings, saved.pruning_path)
    return model
