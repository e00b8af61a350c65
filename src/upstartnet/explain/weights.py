"""A model's non-zero weights as a tidy frame."""

import numpy as np
import pandas as pd

from upstartnet.explain.effects import weight_places
from upstartnet.explain.names import term_names, unit_scales
from upstartnet.fitted import Fitted


def weight_frame(fitted: Fitted) -> pd.DataFrame:
    """Columns `node`, `class`, `term` and `weight`, after `network` for a committee."""
    terms = np.concatenate([network.terms for network in fitted.networks])
    names = np.array(term_names(terms, fitted.schema), dtype=object)
    scales = unit_scales(terms, fitted.schema)
    frames, first_term = [], 0
    for index, network in enumerate(fitted.networks):
        places, neurons, own_terms = weight_places(network)
        columns = {
            "network": index,
            "node": network.owners[neurons],
            "class": fitted.classes[network.neurons["label"][neurons]],
            "term": pd.Series(names[first_term + own_terms], dtype=str),
            "weight": network.weights[places] * scales[first_term + own_terms],
        }
        frames.append(pd.DataFrame(columns))
        first_term += len(network.terms)
    frame = pd.concat(frames, ignore_index=True)
    return frame if len(frames) > 1 else frame.drop(columns="network")
