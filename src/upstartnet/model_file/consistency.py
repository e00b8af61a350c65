"""Checking that a model's parts agree with each other, before it is written or used."""

import math
from typing import get_args

import numpy as np

from upstartnet.fitted import RANGES, REGRESSION_LOSSES, Fitted
from upstartnet.model_file.corrections import check_corrections
from upstartnet.model_file.profiles import check_profiles
from upstartnet.network.checks import are_shares, check_network, require
from upstartnet.network.effects import effects_by_node
from upstartnet.network.spread import SHARES
from upstartnet.table.column import BOOLEAN_LEVELS, Column, Holds, Kind
from upstartnet.table.schema import Schema


def check_fitted(fitted: Fitted) -> None:
    """Raise `InputError` unless `fitted` is safe to predict with."""
    _check_schema(fitted.schema)
    if fitted.is_regression or fitted.spread is not None:
        _check_regression(fitted)
    classes, n_codes = fitted.classes.tolist(), fitted.schema.n_codes
    require(0 < len(classes) == len(set(classes)), "the classes are missing or repeated")
    require(not any(label is None or label != label for label in classes), "a class has no label")
    require(isinstance(fitted.target, str | None), "the target's name is not text")
    require(all(isinstance(text, str) for text in fitted.constraints), "a constraint is not text")
    require(isinstance(fitted.positive, int) and fitted.positive in (0, 1), "no class is positive")
    if scale := fitted.scale:
        is_card = len(classes) == 2 and [(n.n_nodes, n.cumulative) for n in fitted.networks] == [
            (1, True)
        ]
        require(is_card and isinstance(scale.positive, int), "the scale belongs to no scorecard")
        is_finite = math.isfinite(scale.offset) and 0 < scale.factor < math.inf
        require(is_finite and scale.positive == fitted.positive, "the scale is malformed")
        n_slots = sum(table.values[0].size for table in fitted.networks[0].layer(0).tables)
        require(len(fitted.tallies) in (0, 1 + n_slots), "the tallies do not match the bands")
    require(isinstance(fitted.table_hash, str), "the table's hash is not text")
    require(fitted.importances.shape == n_codes.shape, "the importances do not match the columns")
    require(np.isfinite(fitted.importances), "an importance is not finite")
    require(fitted.votes.shape == (len(fitted.networks),), "the votes do not match the networks")
    require(are_shares(fitted.votes), "the votes do not sum to one")
    for network in fitted.networks:
        check_network(network, n_codes, len(classes))
    if fitted.effect_importances:
        sizes = [(effects_by_node(n).sum() if n.cumulative else 0,) for n in fitted.networks]
        matching = [own.shape for own in fitted.effect_importances] == sizes
        require(matching, "the importances do not match the effects")
        require(
            np.isfinite(np.concatenate(fitted.effect_importances)), "an importance is not finite"
        )
    check_corrections(fitted)
    check_profiles(fitted)


def _check_regression(fitted: Fitted) -> None:
    require(fitted.loss in REGRESSION_LOSSES, "the loss is unknown")
    is_cumulative = all(network.cumulative for network in fitted.networks)
    require(is_cumulative and tuple(fitted.classes) == RANGES, "the network predicts no number")
    for spread in filter(None, (fitted.spread, fitted.readable_spread)):
        check_network(spread.network, np.append(fitted.schema.n_codes, 0), len(RANGES))
        quantiles = spread.quantiles
        require(quantiles.shape == SHARES.shape, "the errors' quantiles are too many or too few")
        require(np.isfinite(quantiles) & (quantiles == np.sort(quantiles)), "a quantile is wrong")
        require(isinstance(spread.never_negative, bool), "the intervals' floor is malformed")


def _check_schema(schema: Schema) -> None:
    require(isinstance(schema.named, bool), "the schema does not say whether it has names")
    dialect = schema.dialect
    is_text = all(isinstance(text, str) for text in (dialect.separator, *dialect.missing))
    require(isinstance(dialect.missing, tuple), "the markers of gaps are not a list")
    require(dialect.edition in (1, 2), "the rules for cells are unknown")
    require(is_text and dialect.decimal in (None, ".", ","), "the dialect is malformed")
    for column in schema.columns:
        require(_is_well_formed(column), f"the column {column.name!r} is malformed")
        require(_has_sound_levels(column), f"the levels of {column.name!r} are malformed")
    names = {column.name for column in schema.columns}
    require(0 < len(names) == len(schema.columns), "the columns are missing or repeated")


def _is_well_formed(column: Column) -> bool:
    numbers = column.low, column.high, column.gaps, *column.shares
    return (
        all(isinstance(items, tuple) for items in (column.levels, column.shares, column.merged))
        and all(isinstance(text, str) for text in column.merged)
        and all(isinstance(text, str) for text in (column.name, column.reason, *column.levels))
        and column.kind in get_args(Kind)
        and column.holds in get_args(Holds)
        and isinstance(column.day_first, bool | None)
        and isinstance(column.pooled, bool)
        and all(isinstance(number, int | float) and math.isfinite(number) for number in numbers)
        and column.low <= column.high
        and all(0 <= share <= 1 for share in (column.gaps, *column.shares))
    )


def _has_sound_levels(column: Column) -> bool:
    levels = column.levels
    if column.kind != "category":
        return not levels
    if len(column.shares) != len(levels) + 1:
        return False
    if column.holds == "text":
        return 0 < len(set(levels)) == len(levels)
    if column.holds == "booleans" and not set(levels) <= set(BOOLEAN_LEVELS):
        return False
    values = column.level_values
    return 0 < len(set(values)) == len(levels) and all(map(math.isfinite, values))
