"""What a stranger needs, beside the table, to compute any prediction."""

import math
from collections.abc import Iterator

import numpy as np

from upstartnet.editing.places import ruler_of
from upstartnet.editing.values import as_values, is_offset, network_of
from upstartnet.explain.names import quantity_name
from upstartnet.explain.points import ANY_OTHER, MISSING
from upstartnet.explain.units import is_reversed
from upstartnet.explain.wording import edit_lines, number
from upstartnet.fitted import Fitted
from upstartnet.model.axis import CELL, Quantity
from upstartnet.model.network import Network
from upstartnet.model.routers import ABOVE, LEVEL, Router, ScoreSide, Test


def _exact(value: float) -> str:
    return number(value, 17)


def notes_of(fitted: Fitted) -> list[str]:
    network = network_of(fitted)
    notes = [*_reading(fitted, network), *_routing(fitted, network), *_answering(fitted)]
    measure = "mean target" if fitted.exposure is None else "rate"
    notes.append(
        "rows counts the rows that the model was last fitted to, each at its nearest line. actual "
        f"is their {measure if fitted.is_regression else 'share of the class'}, and expected the "
        "model's. error is the standard error of value; it ignores how the effects were chosen."
    )
    return [*notes, *fitted.constraints, *edit_lines(fitted.edits, fitted.loss)]


def _reading(fitted: Fitted, network: Network) -> Iterator[str]:
    verb = "times" if fitted.has_log_link else "plus"
    yield f"A row's total is the value of (base) {verb} one value from each effect of node 0."
    yield (
        f"An empty cell takes {MISSING}, and a level that has no line takes {ANY_OTHER}. A number "
        "takes its 'code' line if it has one. A band includes its upper edge."
    )
    effects = [e for node in network.nodes for e in node.effects if not is_offset(fitted, e)]
    axes = [axis for effect in effects for axis in effect.axes]
    if any(MISSING in fitted.schema.columns[axis.quantity.column].levels for axis in axes):
        yield f"Where a level is itself called {MISSING}, an empty cell takes ({MISSING})."
    if fitted.scale or fitted.edits:
        yield "A line may list several levels, and then one that holds a comma is in quotes."
    if not fitted.scale:
        mixed = "the logarithms of their values" if fitted.has_log_link else "their values"
        yield (
            f"A bare number is a knot. Between two knots, mix {mixed} in a straight line; a pair "
            "mixes along both sides. At a step, 'over' has the value just above the knot. Beyond "
            "the ends, take the end's value."
        )
    for index, node in enumerate(network.nodes):
        for effect in (effect for effect in node.effects if not is_offset(fitted, effect)):
            names = [quantity_name(quantity, fitted.schema) for quantity in effect.quantities]
            for name in (n for n, axis in zip(names, effect.axes, strict=True) if axis.runs_on):
                yield f"In {' & '.join(names)} of node {index}, {name} runs on beyond its ends."
    if any(axis.quantity.source != CELL for axis in axes):
        yield (
            "A ratio is missing where it divides by 0. Hours, weekdays (from Mon) and months are "
            "those of UTC, and lie in order as numbers do."
        )


def _routing(fitted: Fitted, network: Network) -> Iterator[str]:
    if len(network.nodes) > 1:
        yield "A row that goes on to another node takes that node's base and effects too."
    for index, node in enumerate(network.nodes):
        for branch, consultant in enumerate(node.consultants):
            if consultant >= 0:
                condition = _condition(fitted, node.router, branch)
                yield f"After node {index}, a row goes on to node {consultant} if {condition}."


def _condition(fitted: Fitted, router: Router, branch: int) -> str:
    if isinstance(router, Test):
        name, holds = fitted.schema.columns[router.column].name, bool(branch) != router.negated
        takes_gaps = router.gap_passes == bool(branch)
        if router.kind not in (ABOVE, LEVEL):
            return f"{name} is {'' if takes_gaps else 'not '}missing"
        value = ruler_of(Quantity(router.column), fitted.schema).spelled(router.value)
        words = ("up to ", "over ") if router.kind == ABOVE else ("other than ", "")
        return f"{name} is {words[holds]}{value}, {'or' if takes_gaps else 'and not'} missing"
    if isinstance(router, ScoreSide):
        words = ("at least ", "under ") if is_reversed(fitted) else ("up to ", "over ")
        return (
            f"its total is {words[branch]}{_exact(as_values(fitted, np.array(router.cut)).item())}"
        )
    labels = fitted.classes[list(router.classes)].tolist()
    totals = (f"{label} plus {_exact(v)}" for label, v in zip(labels, router.offsets, strict=True))
    return f"{labels[branch]} is the first highest of the totals of {'; '.join(totals)}"


def _answering(fitted: Fitted) -> Iterator[str]:
    link, (exposure, offset) = fitted.link, fitted.fixed_names
    if offset is not None:
        if fitted.has_log_link:
            yield f"Node 0 also multiplies the total by exp({offset})."
        else:
            yield f"Node 0 also {'subtracts' if is_reversed(fitted) else 'adds'} {offset} as it is."
    if fitted.corrections:
        yield "Corrections then change the total. They are not listed: this is the model without."
    if fitted.is_regression:
        bounds = ("at least", link.low), ("at most", link.high)
        limits = [f", {word} {_exact(bound)}" for word, bound in bounds if math.isfinite(bound)]
        times = f", and then times {exposure}" if exposure else ""
        yield f"The prediction is the total{''.join(limits)}{times}."
    elif len(fitted.classes) == 2:
        odds = "-total"
        if scale := fitted.scale:
            odds = f"(total - {_exact(scale.offset)}) / {_exact(scale.factor)}"
        yield f"The probability of {fitted.classes[fitted.positive]} is 1 / (1 + exp({odds}))."
    else:
        yield "Each class has a total. Its probability is exp(total) over the sum of those of all."
    if link.floor:
        kept, even = _exact(1 - link.floor), _exact(link.floor / len(fitted.classes))
        yield f"Last, multiply a probability by {kept} and add {even}."
