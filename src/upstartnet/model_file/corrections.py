"""A model's corrections in its file: two flat arrays for all of them."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from upstartnet.fitted import Fitted
from upstartnet.network.checks import check_correction, require
from upstartnet.network.corrections import TEST, Corrections

_TESTS, _AMOUNTS = "corrections/tests.bin", "corrections/amounts.bin"


def pack_corrections(fitted: Fitted) -> tuple[dict[str, Any] | None, dict[str, bytes]]:
    """The header's entry, and the archive's members."""
    flat, spread = fitted.flat_corrections, fitted.readable_spread
    entry = {
        "sizes": flat.sizes.tolist() if flat else [],
        "settings": dict(fitted.correction_settings),
        "readable_quantiles": spread and spread.quantiles.tolist(),
    }
    if flat is None:
        return entry if fitted.correction_settings else None, {}
    return entry, {_TESTS: flat.tests.tobytes(), _AMOUNTS: flat.amounts.astype("<f8").tobytes()}


def unpack_corrections(fitted: Fitted, entry: Any, members: Mapping[str, bytes]) -> Fitted:
    if entry is None:
        return fitted
    fitted = replace(fitted, correction_settings=dict(entry["settings"]))
    if (quantiles := entry["readable_quantiles"]) is not None:
        spread: Any = fitted.spread
        fitted = replace(
            fitted, readable_spread=replace(spread, quantiles=np.array(quantiles, float))
        )
    if not (sizes := entry["sizes"]):
        return fitted
    tests = np.frombuffer(members[_TESTS], TEST)
    amounts = np.frombuffer(members[_AMOUNTS], "<f8").reshape(2 * len(tests), len(fitted.classes))
    are_counts = all(isinstance(size, int) and size > 0 for size in sizes)
    require(are_counts and sum(sizes) == len(tests), "the corrections' sizes do not add up")
    return replace(fitted, corrections=Corrections(np.array(sizes), tests, amounts).networks())


def check_corrections(fitted: Fitted) -> None:
    figures = fitted.correction_settings.values()
    require(all(map(math.isfinite, figures)), "a figure of the corrections is not finite")
    if not fitted.corrections:
        return
    require(len(fitted.networks) == 1 and not fitted.scale, "corrections follow no single network")
    require(fitted.flat_corrections is not None, "a correction has a node that is not one test")
    for network in fitted.corrections:
        check_correction(network, fitted.schema.n_codes, len(fitted.classes))
        moves_first = fitted.is_regression and network.answers[:, 0].any()
        require(not moves_first, "a correction moves a score that must be 0")
