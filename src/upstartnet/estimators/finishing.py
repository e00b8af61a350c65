"""The last step of every fit: forget the cell values that the model does not need, and measure."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np

from upstartnet.estimators.constraints import Demands
from upstartnet.estimators.inputs import TrainingInput
from upstartnet.explain.measuring import measured
from upstartnet.fitted import Fitted
from upstartnet.model.axis import Axis
from upstartnet.model.layers import Layer
from upstartnet.model.network import Network
from upstartnet.model.routers import LEVEL, Test
from upstartnet.model.tree import Tree
from upstartnet.scores.drift import with_histograms
from upstartnet.table.column import Column
from upstartnet.table.inference import NEVER_POOLED
from upstartnet.table.schema import Schema
from upstartnet.table.spellings import matched
from upstartnet.training.losses import POWERS
from upstartnet.training.rows import Sample, TrainingTable
from upstartnet.training.spread import error_quantiles, fit_spread
from upstartnet.training.tallies import without_class_weights
from upstartnet.training.trained import Trained
from upstartnet.workers import Workers

Recode = Callable[[int, np.ndarray], np.ndarray]  # A column and some codes, to their new codes.


def completed(
    given: TrainingInput,
    rows: tuple[TrainingTable, Sample],
    trained: Trained,
    demands: Demands,
    workers: Workers,
) -> Fitted:
    """The whole record of a trained network. On Dask, the rows are those that chose it."""
    network = trained.network
    if demands.options.scale is not None and isinstance(network, Network):
        network = without_class_weights(network, given.class_weights)
    fitted = demands.noted_in(given.record((network,), np.ones(1)))
    if fitted.is_regression:
        loss = trained.settings["loss"]
        fitted = replace(fitted, loss=loss, power=POWERS.get(loss, demands.options.power))
        demands = replace(demands, options=replace(demands.options, loss=loss))
    table, draft = rows[0], trained.draft
    if fitted.is_regression and draft is not None:
        assert isinstance(network, Network)
        fitted = replace(fitted, spread=fit_spread(table, draft, network, fitted.exposure))
    if demands.options.corrections != 0:
        from upstartnet.training.corrections.fit import fit_corrections  # It imports Numba.

        added = fit_corrections(*rows, trained, demands.options, workers)
        fitted = replace(fitted, corrections=added.trees, correction_settings=added.settings)
        if fitted.spread and draft and added.held_amounts is not None:
            assert isinstance(draft.network, Network)
            held = draft.network, draft.held, added.held_amounts
            spread = replace(fitted.spread, quantiles=error_quantiles(fitted.spread, table, *held))
            fitted = replace(fitted, spread=spread, readable_spread=fitted.spread)
    return finished(fitted, given)


def finished(fitted: Fitted, given: TrainingInput) -> Fitted:
    """`fitted` as it is kept, given the rows that it was trained on.

    Levels may be names or addresses, and the schema goes into every model file and export.
    """
    kept = {} if fitted.is_wrapped else _levels_to_keep(fitted)
    if kept:
        columns = list(fitted.schema.columns)
        for index, codes in kept.items():
            columns[index] = columns[index].keeping(codes)
        given = given.under(replace(fitted.schema, columns=tuple(columns)))

        def renumber(column: int, codes: np.ndarray) -> np.ndarray:
            return np.searchsorted(kept[column], codes).astype(float) if column in kept else codes

        fitted = replace(_recoded(fitted, renumber), schema=given.schema)
    fitted = replace(fitted, table_hash=given.table_hash)
    return with_histograms(measured(fitted, given.matrix, given.weights), given.matrix)


def _levels_to_keep(fitted: Fitted) -> dict[int, list[int]]:
    """For each category that can spare some levels, the codes of the others."""
    named: dict[int, set[float]] = defaultdict(set)

    def collect(column: int, codes: np.ndarray) -> np.ndarray:
        named[column].update(codes.tolist())
        return codes

    _recoded(fitted, collect)
    # A monotone column's levels were declared, and edits must keep them all in order.
    columns = (pair for pair in enumerate(fitted.schema.columns) if pair[0] not in fitted.orders)
    needed = {index: _needed(column, named[index]) for index, column in columns if column.levels}
    return {
        i: codes for i, codes in needed.items() if len(codes) < len(fitted.schema.columns[i].levels)
    }


def _needed(column: Column, named: set[float]) -> list[int]:
    """The levels that the model tells from unseen ones, and those that could be taken for them."""
    n_levels = len(column.levels)
    # Of a few levels, a reader must also know those that the named ones are compared with.
    if n_levels in named or (named and n_levels <= NEVER_POOLED):
        return list(range(n_levels))
    alike = matched(column.levels, [column.levels[int(code)] for code in named])
    return [code for code, level in enumerate(column.levels) if level in alike]


def _recoded(part: Any, recode: Recode) -> Any:
    """A model or a part of one, with every code of a level passed through `recode`."""
    if type(part) is tuple:
        return tuple(_recoded(item, recode) for item in part)
    if isinstance(part, Axis):
        return replace(part, codes=recode(part.quantity.column, part.codes))
    if isinstance(part, Test) and part.kind == LEVEL:
        return replace(part, value=float(recode(part.column, np.array([part.value]))[0]))
    if isinstance(part, Tree):
        return replace(part, tests=_recoded_tests(part.tests, recode))
    if isinstance(part, Layer):
        return replace(part, inputs=_recoded_tests(part.inputs, recode))
    if is_dataclass(part) and not isinstance(part, type | Schema):
        names = (field.name for field in fields(part) if field.init)
        return replace(part, **{name: _recoded(getattr(part, name), recode) for name in names})
    return part


def _recoded_tests(tests: np.ndarray, recode: Recode) -> np.ndarray:
    tests, of_levels = tests.copy(), tests["kind"] == LEVEL
    for column in np.unique(tests["column"][of_levels]).tolist():
        chosen = of_levels & (tests["column"] == column)
        tests["value"][chosen] = recode(column, tests["value"][chosen])
    return tests
