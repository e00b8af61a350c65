"""A model of effects as one frame, with a line for each place of each effect."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from upstartnet.editing.lines import BASE
from upstartnet.editing.notes import notes_of
from upstartnet.editing.places import Places, ruler_of
from upstartnet.editing.values import as_errors, as_values, is_offset, network_of
from upstartnet.explain.names import quantity_name
from upstartnet.fitted import Fitted
from upstartnet.model.axis import Quantity
from upstartnet.model.effect import Effect
from upstartnet.model.network import Node
from upstartnet.table.schema import Schema

_HEADINGS = ["node", "effect", "at", "and_at", "class", "value", "error"]
_TOTALS = ["rows", "weights", "actual", "expected"]


def effect_name(quantities: tuple[Quantity, ...], schema: Schema) -> str:
    return " & ".join(quantity_name(quantity, schema) for quantity in quantities)


def places_of(fitted: Fitted, effect: Effect) -> list[Places]:
    """For each of its axes. Only a card or an editor makes groups of levels."""
    has_groups = bool(fitted.scale or fitted.edits)
    return [
        ruler_of(axis.quantity, fitted.schema).places(
            axis, np.moveaxis(effect.values, side, 0), has_groups
        )
        for side, axis in enumerate(effect.axes)
    ]


def table_of(fitted: Fitted) -> pd.DataFrame:
    nodes = network_of(fitted).nodes
    lines = [line for index, node in enumerate(nodes) for line in _lines(fitted, index, node)]
    table = pd.DataFrame(lines, columns=_HEADINGS + _TOTALS)
    weights = table.pop("weights")
    for name in ("actual", "expected"):
        means = table[name] / weights.where(weights > 0)
        table[name] = 1 - means if len(fitted.classes) == 2 and fitted.positive == 0 else means
    if table["rows"].notna().all():
        table["rows"] = table["rows"].round().astype(np.int64)
    if len(fitted.classes) <= 2:
        table = table.drop(columns="class")
    if fitted.exposure is not None:
        table["exposure"] = weights
    elif not np.allclose(weights.fillna(table["rows"]), table["rows"], equal_nan=True):
        table["weight"] = weights
    if fitted.scale:
        table = _with_evidence(table.astype({"value": np.int64}), weights)
    table.attrs["notes"] = notes_of(fitted)
    return table


def _lines(fitted: Fitted, index: int, node: Node) -> Iterator[tuple[Any, ...]]:
    labels = fitted.classes.tolist() if len(fitted.classes) > 2 else [None]
    effects = [effect for effect in node.effects if not is_offset(fitted, effect)]
    bases, overall = as_values(fitted, node.bias, is_base=True), _overall(fitted, node)
    who = "rows that reach this node" if index else "all rows"
    for output, label in enumerate(labels):
        yield index, BASE, who, "", label, bases[output], np.nan, *overall[output]
    for effect in effects:
        name, totals = effect_name(effect.quantities, fitted.schema), _totals(effect)
        values, errors = as_values(fitted, effect.values), as_errors(fitted, effect)
        for places in product(*(side.items() for side in places_of(fitted, effect))):
            texts, slots = zip(*places, strict=True)
            first = tuple(members[0] for members in slots)
            sums = totals[np.ix_(*slots)].sum(axis=tuple(range(len(slots))))
            for output, label in enumerate(labels):
                said = values[first][output], errors[first][output], *sums[output]
                yield index, name, *(*texts, "")[:2], label, *said


def _totals(effect: Effect) -> np.ndarray:
    """With shape `(*slots, outputs, 4)`; NaN for what is not known."""
    totals = np.full((*effect.values.shape, len(_TOTALS)), np.nan)
    for place, name in enumerate(_TOTALS):
        if (known := getattr(effect.tally, name, None)) is not None:
            totals[..., place] = known.reshape(*effect.values.shape[:-1], -1)
    return totals


def _overall(fitted: Fitted, node: Node) -> np.ndarray:
    """The totals of a node's rows. Any effect counts them all, and else its branches weigh them."""
    for effect in node.effects:
        if effect.tally is not None:
            return _totals(effect).reshape(-1, len(node.bias), len(_TOTALS)).sum(axis=0)
    weight, second = sum(node.branch_rows), np.nan
    if fitted.scale and not node.effects:
        second = node.branch_rows[1] + node.branch_errors[0] - node.branch_errors[1]
    return np.tile([weight, weight, second, np.nan], (len(node.bias), 1))


def _with_evidence(table: pd.DataFrame, weights: pd.Series) -> pd.DataFrame:
    """A band's weight of evidence is `log(its share of the good / its share of the bad)`."""
    bad = weights * table["actual"]
    outcomes = pd.DataFrame({"good": weights - bad, "bad": bad})
    is_pure = (outcomes < 1e-9 * weights.to_numpy()[:, None]).any(axis=1)
    # A band with one outcome alone gets half a row more of each, or its evidence would be infinite.
    shares = outcomes.add(is_pure * weights / table["rows"] / 2, axis=0) / outcomes.iloc[0]
    evidence = np.log(shares["good"] / shares["bad"]).where(table["effect"] != BASE)
    parts = ((shares["good"] - shares["bad"]) * evidence).groupby(table["effect"])
    information = parts.transform("sum", min_count=1)
    return table.assign(weight_of_evidence=evidence, information_value=information)
