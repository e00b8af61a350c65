"""What a user requires of a model, checked against the table and put in training's terms."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from upstartnet.errors import InputError
from upstartnet.estimators.inputs import TrainingInput
from upstartnet.estimators.labels import risk_label
from upstartnet.estimators.parameters import column_index
from upstartnet.fitted import LOG_LOSS, Fitted
from upstartnet.model.scale import Scale
from upstartnet.table.cells import level_of
from upstartnet.table.column import Column
from upstartnet.table.schema import Schema
from upstartnet.training.fit import EFFECT_UNITS
from upstartnet.training.options import Constraints, Options

USUAL_SCALE = (600, 50, 20)
_MOST_TOGETHER = {"no_interactions": 1, "pairwise": 2}
_OBEDIENT_UNITS = (*EFFECT_UNITS, "scorecard")
_MOST_POINTS = 10_000  # Far beyond this, the scores could not hold a total exactly.


@dataclass(frozen=True)
class Demands:
    """The `options` to train by, and what the trained model is to remember of them."""

    options: Options
    schema: Schema  # In which a monotone column of booleans is a number.
    positive: int
    sentences: tuple[str, ...]

    @classmethod
    def of(cls, model: Any, options: Options, table: TrainingInput, X: Any = None) -> "Demands":
        """`options` with the parameters of `model` that name columns or labels.

        The frame `X` may declare the order of a category's levels.
        """
        schema, classes = table.schema, table.classes
        given = {n: getattr(model, n) for n in ("monotonic_cst", "interaction_cst", "special")}
        for name, value in given.items():
            if value is not None and options.unit not in _OBEDIENT_UNITS:
                raise InputError(
                    f"The unit {options.unit!r} cannot keep the promise of {name}. "
                    'Use "auto", "linear", "curved" or "scorecard".'
                )
        if options.unit == "scorecard" and options.limits.max_terms is not None:
            raise InputError("A scorecard takes no max_terms. Limit its columns with max_effects.")
        signs = _signs(given["monotonic_cst"], schema)
        special = _special(given["special"], schema)
        ordered = (c.in_order() if index in signs else c for index, c in enumerate(schema.columns))
        schema = replace(schema, columns=tuple(ordered))
        categories = (index for index in signs if schema.columns[index].kind == "category")
        orders = {index: _order_of_levels(schema.columns[index], X) for index in categories}
        most, together = _interactions(given["interaction_cst"], schema)
        label, labels = getattr(model, "positive", None), classes.tolist()
        asked = {"monotonic_cst": signs, "positive": label is not None}
        _require_two(labels, asked | {'unit="scorecard"': options.unit == "scorecard"})
        positive = 1 if label is None else _place_of(label, labels)
        if label is None and options.unit == "scorecard":
            positive = _guarded_label(table, has_signs=bool(signs))
        stated = Constraints(signs, special, most, together, orders)
        outcome = "the prediction"
        if options.loss == LOG_LOSS and signs:
            outcome = f"the probability of {labels[positive]!r}"
        turned = {column: sign if positive else -sign for column, sign in signs.items()}
        scale = _scale(getattr(model, "scale", USUAL_SCALE), options.unit, positive)
        options = replace(options, constraints=replace(stated, signs=turned), scale=scale)
        options = replace(options, offset=table.fixed.offset)
        if options.offset is not None and (options.unit not in EFFECT_UNITS or len(labels) > 2):
            raise InputError(
                "An offset is added to one score, so it needs a number or two classes, and the "
                'unit "auto", "linear" or "curved".'
            )
        return cls(options, schema, positive, tuple(_sentences(stated, schema, outcome)))

    def noted_in(self, fitted: Fitted) -> Fitted:
        scale = self.options.scale
        signs, orders = self.options.constraints.signs, self.options.constraints.orders
        fitted = replace(fitted, positive=self.positive, scale=scale, constraints=self.sentences)
        return replace(fitted, signs=signs, orders=orders)


def declared(model: Any, fitted: Fitted) -> Constraints:
    """What was required of a fitted model, and so holds for its edits."""
    special = _special(model.special, fitted.schema)
    most, together = _interactions(model.interaction_cst, fitted.schema)
    return Constraints(fitted.signs, special, most, together, fitted.orders)


def _guarded_label(table: TrainingInput, has_signs: bool) -> int:
    """The class whose risk a card's points measure, where the user names none."""
    first, second = labels = table.classes.tolist()
    risk = risk_label(labels, table.target)
    if risk is None and not table.schema.named and table.target is None:
        return 1  # scikit-learn requires that bare arrays with any two labels can be fitted.
    if risk is None:
        reason = "More points must mean less risk"
    elif has_signs and risk == 0:  # In any other model, the same signs speak of the second.
        reason = f"The monotone signs could speak of {first!r} or of {second!r}"
    else:
        return risk
    raise InputError(
        f"{reason}, so name the label that the card guards against: --positive {first!r} or "
        f"--positive {second!r} (positive= in Python)."
    )


def _require_two(labels: list[Any], asked: Mapping[str, Any]) -> None:
    for name in (name for name, value in asked.items() if value and len(labels) not in (0, 2)):
        raise InputError(
            f"Only binary classification is supported with {name}, and the target has "
            f"{len(labels):,} class{'es' * (len(labels) > 1)}. Give it two, or leave that out."
        )


def _place_of(label: Any, labels: list[Any]) -> int:
    if np.ndim(label) or label not in labels:
        raise InputError(f"positive={label!r} is not a label. Give {labels[0]!r} or {labels[1]!r}.")
    return labels.index(label)


def _is_list(value: Any) -> bool:
    return np.iterable(value) and not isinstance(value, str | bytes | Mapping)


def _signs(value: Any, schema: Schema) -> dict[int, int]:
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        has_names = isinstance(value, pd.Series) and not isinstance(value.index, pd.RangeIndex)
        if has_names or not _is_list(value) or len(value := list(value)) != len(schema.columns):
            raise InputError(
                "monotonic_cst must be a dict from column to 1, -1 or 0, or list one of those "
                f"for each of the table's {len(schema.columns):,} columns."
            )
        value = dict(enumerate(value))
    signs = {}
    for asked, sign in value.items():
        column = schema.columns[index := column_index(asked, schema.names, "monotonic_cst")]
        if not isinstance(sign, Real) or sign not in (-1, 0, 1):
            raise InputError(f"monotonic_cst gives {column.name!r} {sign!r}. Use 1, -1 or 0.")
        if sign:
            signs[index] = int(float(sign))
    return dict(sorted(signs.items()))


def with_declared_levels(monotonic_cst: Any, X: Any, schema: Schema) -> Schema:
    """A monotone category keeps its order even at levels that training lacks."""
    columns = list(schema.columns)
    for index in _signs(monotonic_cst, schema):
        if columns[index].kind == "category":
            columns[index] = columns[index].adding(_declared_levels(columns[index], X))
    return replace(schema, columns=tuple(columns))


def _declared_levels(column: Column, X: Any) -> list[str]:
    frame = nw.from_native(X, pass_through=True)
    types = frame.collect_schema() if isinstance(frame, nw.DataFrame | nw.LazyFrame) else {}
    declared = {str(name): dtype for name, dtype in types.items()}.get(column.name)
    return list(map(level_of, declared.categories)) if isinstance(declared, nw.Enum) else []


def _order_of_levels(column: Column, X: Any) -> tuple[int, ...]:
    """The codes of an ordered categorical, or of no and yes, from the lowest."""
    levels = _declared_levels(column, X) or map(column.level_by_truth, ("no", "yes"))
    codes = tuple(column.spellings[level] for level in levels if level in column.spellings)
    if not codes:
        raise InputError(
            f"The column {column.name!r} is a category, whose levels have no order, so it cannot "
            "be monotone. Give it as numbers, as yes and no or as an ordered categorical, or "
            "leave it free."
        )
    return codes


def _special(value: Any, schema: Schema) -> dict[int, tuple[float, ...]]:
    if _is_list(value):
        value = {index: value for index, c in enumerate(schema.columns) if c.kind == "number"}
    if value is not None and not isinstance(value, Mapping):
        raise InputError(
            f'special must be a dict such as {{"pdays": [999]}}, or a list of codes for every '
            f"column of numbers, not {value!r}."
        )
    special = {}
    for asked, given in (value or {}).items():
        column = schema.columns[index := column_index(asked, schema.names, "special")]
        codes = list(given) if _is_list(given) else [given]
        if not all(isinstance(code, Real) and math.isfinite(code) for code in codes):
            raise InputError(f"special gives {column.name!r} {given!r}. List finite numbers.")
        if column.kind in ("category", "date"):
            raise InputError(
                f"The column {column.name!r} is a {column.kind}, and only a number has special "
                "codes. Leave it out of that list."
            )
        if codes:
            special[index] = tuple(sorted({float(code) + 0.0 for code in codes}))
    return dict(sorted(special.items()))


def _interactions(
    value: Any, schema: Schema
) -> tuple[int | None, tuple[frozenset[int], ...] | None]:
    if value is None or (isinstance(value, str) and value in _MOST_TOGETHER):
        return _MOST_TOGETHER.get(value or ""), None
    if not _is_list(value) or not all(map(_is_list, value)):
        raise InputError(
            'interaction_cst must be "no_interactions", "pairwise" or lists of columns, such as '
            f'[["age", "income"], ["region"]], not {value!r}.'
        )
    groups = [
        frozenset(column_index(c, schema.names, "interaction_cst") for c in group)
        for group in value
    ]
    rest = frozenset(range(len(schema.columns))).difference(*groups)  # As in scikit-learn.
    return None, tuple(filter(None, [*groups, rest]))


def _scale(value: Any, unit: Any, positive: int) -> Scale | None:
    numbers = tuple(value) if _is_list(value) else ()
    is_sound = len(numbers) == 3 and all(isinstance(number, Real) for number in numbers)
    points, odds, doubling = map(float, numbers) if is_sound else (0.0, 0.0, 0.0)
    if not (abs(points) <= _MOST_POINTS and 0 < odds < math.inf and 1 <= doubling <= _MOST_POINTS):
        raise InputError(
            "scale must be three numbers, such as (600, 50, 20): a total of up to 10,000 "
            "points, the odds above 0 that it stands for, and the points, from 1 to 10,000, "
            f"that double them. It is {value!r}."
        )
    if unit == "scorecard":
        factor = doubling / math.log(2)
        return Scale(positive, points - factor * math.log(odds), factor)
    if numbers != USUAL_SCALE:
        raise InputError('Only a scorecard has a scale. Choose the unit "scorecard".')
    return None


def _sentences(constraints: Constraints, schema: Schema, outcome: str) -> Iterator[str]:
    names = [column.name for column in schema.columns]
    for sign, verb in ((1, "lowers"), (-1, "raises")):
        if named := [names[column] for column, given in constraints.signs.items() if given == sign]:
            yield f"A higher value never {verb} {outcome}: {', '.join(named)}."
    by_codes: dict[tuple[float, ...], list[str]] = {}
    for column, codes in constraints.special.items():
        by_codes.setdefault(codes, []).append(names[column])
    for codes, named in by_codes.items():
        spelled = ", ".join(f"{code:.15g}" for code in codes)
        yield f"Special codes stand outside the order ({spelled}): {', '.join(named)}."
    if constraints.most_together:
        yield f"{('No', 'At most two')[constraints.most_together - 1]} columns act together."
    if constraints.together is not None:
        groups = ([names[column] for column in sorted(group)] for group in constraints.together)
        yield f"Columns act together only within a set: {'; '.join(map(', '.join, groups))}."
