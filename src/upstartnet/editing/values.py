"""Between scores and the table's values, which are in the user's terms."""

import numpy as np

from upstartnet.errors import InputError
from upstartnet.explain.units import in_units, is_reversed
from upstartnet.fitted import Fitted
from upstartnet.model.effect import Effect
from upstartnet.model.network import Network


def network_of(fitted: Fitted) -> Network:
    network = fitted.networks[0]
    if not isinstance(network, Network) or len(fitted.networks) > 1:
        raise InputError(
            "This model is made of tests, rules or layers, and only effects make a table. See it "
            'with `upstartnet show`, or fit it again with the unit "curved".'
        )
    return network


def is_offset(fitted: Fitted, effect: Effect) -> bool:
    """The offset's line is not fitted and cannot be edited, so the table only mentions it."""
    return fitted.offset in effect.columns


def as_values(fitted: Fitted, scores: np.ndarray, is_base: bool = False) -> np.ndarray:
    values = in_units(fitted, scores) + 0.0
    if fitted.scale:
        return np.rint(values + is_base * fitted.scale.offset) + 0.0
    return values


def as_scores(fitted: Fitted, values: np.ndarray, is_base: bool = False) -> np.ndarray:
    if scale := fitted.scale:
        return scale.bias_for(values) if is_base else values * scale.point + 0.0
    if fitted.has_log_link:
        return np.log(values)
    return 0.0 - values if is_reversed(fitted) else values


def as_errors(fitted: Fitted, effect: Effect) -> np.ndarray:
    """The standard errors of its values; that of a factor is the factor times its logarithm's."""
    if effect.standard_errors is None:
        return np.full(effect.values.shape, np.nan)
    if fitted.has_log_link:
        return effect.standard_errors * as_values(fitted, effect.values)
    return effect.standard_errors * (fitted.scale.factor if fitted.scale else 1.0)
