"""Checking that a model's parts agree with each other, before it is written or used.

`records` checks the type of each field as it reads it.
"""

import math

import numpy as np

from upstartnet.fitted import REGRESSION_LOSSES, Fitted, Profile
from upstartnet.model.link import Link
from upstartnet.model.network import Network
from upstartnet.model.spread import SHARES, TREND, Spread
from upstartnet.model.tree import Tree
from upstartnet.model_file.checks import (
    are_shares,
    check_layers,
    check_network,
    check_tree,
    require,
    require_array,
)
from upstartnet.table.column import BOOLEAN_LEVELS, Column
from upstartnet.table.schema import Schema


def check_fitted(fitted: Fitted) -> None:
    """Raise `InputError` unless `fitted` is safe to predict with."""
    _check_schema(fitted.schema)
    _check_target(fitted)
    _check_networks(fitted)
    n_codes = fitted.schema.n_codes
    require_array(fitted.importances, n_codes.shape, "the columns' importances")
    if fitted.effect_importances:
        for network, importances in zip(fitted.networks, fitted.effect_importances, strict=True):
            size = network.n_effects if isinstance(network, Network) else 0
            require_array(importances, (size,), "the effects' importances")
    for column in (fitted.exposure, fitted.offset):
        require(column is None or _is_number(column, n_codes), "an exposure or offset is no number")
    for column, sign in fitted.signs.items():
        require(0 <= column < len(n_codes) and sign in (-1, 1), "a monotone sign is malformed")
    for spread in filter(None, (fitted.spread, fitted.readable_spread)):
        require(fitted.is_regression, "a classifier has intervals")
        require(spread.exposure == fitted.exposure, "the intervals are for another exposure")
        _check_spread(spread, n_codes)
    for column, profile in (*fitted.profiles.items(), *fitted.readable_profiles.items()):
        _check_profile(fitted, column, profile)
    require(not fitted.histograms or -1 in fitted.histograms, "the score has no histogram")
    for column, histogram in fitted.histograms.items():
        require(-1 <= column < len(n_codes), "a histogram's column is unknown")
        require_array(histogram.cuts, (histogram.cuts.size,), "a histogram's cuts")
        require_array(histogram.counts.astype(float), (len(histogram.cuts) + 2,), "its counts")
        require(histogram.counts >= 0, "a histogram has fewer than no rows")


def _is_number(column: int, n_codes: np.ndarray) -> bool:
    return 0 <= column < len(n_codes) and n_codes[column] == 0


def _check_target(fitted: Fitted) -> None:
    classes = fitted.classes.tolist()
    require(not fitted.is_regression or fitted.loss in REGRESSION_LOSSES, "the loss is unknown")
    require(bool(classes) != fitted.is_regression, "the classes do not suit the loss")
    require(len(classes) == len(set(classes)), "a class is repeated")
    require(not any(label is None or label != label for label in classes), "a class has no label")
    require(fitted.positive in (0, 1), "no class is positive")
    if scale := fitted.scale:
        (network,) = fitted.networks
        is_card = len(classes) == 2 and isinstance(network, Network) and len(network.nodes) == 1
        require(is_card and not fitted.corrections, "the scale belongs to no scorecard")
        is_finite = math.isfinite(scale.offset) and 0 < scale.factor < math.inf
        require(is_finite and scale.positive == fitted.positive, "the scale is malformed")


def _check_networks(fitted: Fitted) -> None:
    n_codes, n_classes = fitted.schema.n_codes, len(fitted.classes)
    n_outputs = n_classes if n_classes > 2 else 1
    links = ("identity", "log") if fitted.is_regression else (Link.of_classes(n_classes).name,)
    require_array(fitted.votes, (len(fitted.networks),), "the votes")
    require(are_shares(fitted.votes), "the votes do not sum to one")
    for network in fitted.networks:
        if isinstance(network, Network):
            require(network.link.name in links, "a network's link does not suit its target")
            check_network(network, n_codes, n_outputs)
            continue
        require(not fitted.is_regression, "the network predicts no number")
        if isinstance(network, Tree):
            check_tree(network, n_codes, n_classes)
        else:
            check_layers(network, n_codes, n_classes)
        require(are_shares(network.values), "an answer is not a set of probabilities")
    figures = fitted.correction_settings.values()
    require(all(map(math.isfinite, figures)), "a figure of the corrections is not finite")
    for correction in fitted.corrections:
        require(len(fitted.networks) == 1, "corrections follow no single network")
        check_tree(correction, n_codes, n_outputs)


def _check_spread(spread: Spread, n_codes: np.ndarray) -> None:
    require(not spread.network.link.has_classes, "the errors have no size")
    check_network(spread.network, np.append(n_codes, 0), 1)
    require_array(spread.band_edges, (spread.band_edges.size,), "the bands of exposure")
    n_bands = len(spread.band_edges) + 1
    require_array(spread.quantiles, (n_bands * len(SHARES),), "the errors' quantiles")
    require(
        np.diff(spread.quantiles.reshape(n_bands, -1)) >= 0,
        "the errors' quantiles are out of order",
    )
    require_array(spread.trends, (spread.trends.size,), "the trends", TREND)
    require(all(_is_number(c, n_codes) for c in spread.trends["column"]), "a trend has no column")


def _check_profile(fitted: Fitted, column: int, profile: Profile) -> None:
    used, bands = fitted.schema.used, profile.bands
    require(column in used and profile.tied_to in (-1, *used), "a profile's column is unknown")
    n_values = len(bands) - np.isnan(bands[-1])
    require(0 <= profile.n_special <= n_values, "a profile is misshapen")
    require_array(bands[:n_values], (n_values,), "a profile's bands")
    require_array(profile.rows.astype(float), bands.shape, "a profile's rows")
    require(profile.rows >= 0, "a profile has fewer than no rows")
    require_array(profile.answers, (len(bands), len(fitted.classes) or 1), "a profile's answers")
    if (described := fitted.schema.columns[column]).kind == "category":
        codes = np.arange(len(described.levels) + 1)
        require(np.isin(bands[:n_values], codes), "a profile's level does not exist")


def _check_schema(schema: Schema) -> None:
    require(schema.dialect.decimal in (None, ".", ","), "the dialect is malformed")
    for column in schema.columns:
        is_sound = -math.inf < column.low <= column.high < math.inf
        is_sound &= all(0 <= share <= 1 for share in (column.gaps, *column.shares))
        require(is_sound, f"the column {column.name!r} is malformed")
        require(_has_sound_levels(column), f"the levels of {column.name!r} are malformed")
    names = {column.name for column in schema.columns}
    require(0 < len(names) == len(schema.columns), "the columns are missing or repeated")


def _has_sound_levels(column: Column) -> bool:
    levels = column.levels
    if column.kind != "category":
        return not levels
    if len(column.shares) != len(levels) + 1:
        return False
    if column.holds == "text":
        return len(set(levels)) == len(levels)
    if column.holds == "booleans" and not set(levels) <= set(BOOLEAN_LEVELS):
        return False
    values = column.level_values
    return len(set(values)) == len(levels) and all(map(math.isfinite, values))
