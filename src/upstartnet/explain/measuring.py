"""What a fit measures on its training rows, so that the model can be read without them."""

from dataclasses import replace

import numpy as np

from upstartnet.explain.bands import sampled
from upstartnet.explain.importance import as_shares, column_gains, mean_contributions
from upstartnet.explain.profiles import Profiler, by_importance
from upstartnet.fitted import Fitted, Profile
from upstartnet.model.network import Network

_IMPORTANCE_ROWS = 4096
_MOST_PROFILES = 200
_NUMBER_BANDS, _LEVEL_BANDS = 20, 100


def measured(fitted: Fitted, matrix: np.ndarray, weights: np.ndarray) -> Fitted:
    """`fitted` with its importances and profiles, from training rows and their sample weights."""
    columns, effects = np.zeros(len(fitted.schema.columns)), []
    if fitted.is_wrapped:
        return replace(fitted, importances=columns)
    exposures = 1.0 if fitted.exposure is None else matrix[:, fitted.exposure]
    rows, shares = sampled(weights * exposures, _IMPORTANCE_ROWS)
    for vote, network in zip(fitted.votes, fitted.networks, strict=True):
        if isinstance(network, Network):
            of_columns, of_effects = mean_contributions(fitted, network, matrix[rows], shares)
        else:
            of_columns, of_effects = column_gains(network, fitted.schema), np.zeros(0)
        columns += vote * as_shares(of_columns)
        effects.append(as_shares(of_effects))
    fitted = replace(fitted, importances=as_shares(columns), effect_importances=tuple(effects))
    alone = fitted.corrections and _profiles(replace(fitted, corrections=()), matrix, weights)
    profiles = _profiles(fitted, matrix, weights)
    return replace(fitted, profiles=profiles, readable_profiles=alone or {})


def _profiles(fitted: Fitted, matrix: np.ndarray, weights: np.ndarray) -> dict[int, Profile]:
    columns = by_importance(fitted)[:_MOST_PROFILES]
    return Profiler(fitted, matrix, weights).profiles(columns, _NUMBER_BANDS, _LEVEL_BANDS)
