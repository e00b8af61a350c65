"""What a fit measures on its training rows, so that the model can be read without them."""

from dataclasses import replace

import numpy as np

from upstartnet.explain.bands import evenly, sample_rows
from upstartnet.explain.importances import as_shares, column_gains, mean_pulls
from upstartnet.explain.profiles import stored_profiles
from upstartnet.fitted import Fitted
from upstartnet.network.record import Network

# The work grows with the table, as the fit's does, and is bounded at both ends.
_SAMPLE_ROWS, _PULL_ROWS, _SCORED_ROWS = (1024, 4096), (384, 2048), (8_000, 200_000)


def measured(fitted: Fitted, matrix: np.ndarray, weights: np.ndarray) -> Fitted:
    """`fitted` with its importances and profiles, from training rows and their sample weights."""
    columns, effects = np.zeros(len(fitted.schema.columns)), []
    if any(type(network) is not Network for network in fitted.networks):
        return replace(fitted, importances=columns)
    n_rows = int(np.count_nonzero(weights))
    sample = matrix[sample_rows(weights, int(np.clip(n_rows // 8, *_SAMPLE_ROWS)))]
    pulled = evenly(sample, int(np.clip(n_rows // 24, *_PULL_ROWS)))
    for vote, network in zip(fitted.votes, fitted.networks, strict=True):
        if network.cumulative:
            of_columns, of_effects = mean_pulls(fitted, network, pulled)
        else:
            of_columns, of_effects = column_gains(network, fitted), np.zeros(0)
        columns += vote * as_shares(of_columns)
        effects.append(as_shares(of_effects))
    fitted = replace(fitted, importances=as_shares(columns), effect_importances=tuple(effects))
    sizes = sample, max(weights.sum(), n_rows), int(np.clip(n_rows, *_SCORED_ROWS))
    alone = stored_profiles(replace(fitted, corrections=()), *sizes) if fitted.corrections else {}
    return replace(fitted, profiles=stored_profiles(fitted, *sizes), readable_profiles=alone)
