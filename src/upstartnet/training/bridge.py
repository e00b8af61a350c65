"""Folding what some learners still return, arrays of terms, into the record of `model`."""

from dataclasses import replace
from typing import Any

import numpy as np

from upstartnet.fitted import LOG_LOSS, AnyNetwork, Fitted
from upstartnet.model.axis import Axis, Quantity
from upstartnet.model.link import Link
from upstartnet.model.network import Network
from upstartnet.model.spread import Spread
from upstartnet.model_file import migrate
from upstartnet.training.options import Options
from upstartnet.training.rows import RowsInMemory, Sample, TrainingTable
from upstartnet.training.tallies import tallied
from upstartnet.training.trained import Trained
from upstartnet.workers import Workers

_TYPICAL_ROWS = 5000


def bridged(
    fitted: Fitted, table: TrainingTable, sample: Sample, options: Options, workers: Workers
) -> Fitted:
    """`fitted` with every old-style network in it folded, and then tallied."""
    networks = []
    for old in fitted.networks:
        network = new_style(old, table, options)
        if network is not old and isinstance(network, Network):
            network = tallied(network, RowsInMemory(table.matrix, sample, workers))
        networks.append(network)
    spreads: Any = {name: _spread(getattr(fitted, name), table) for name in _SPREADS}
    return replace(fitted, networks=tuple(networks), **spreads)


def folded(trained: Trained, table: TrainingTable, options: Options) -> Trained:
    draft = trained.draft
    if draft is not None:
        draft = replace(draft, network=new_style(draft.network, table, options))
    return replace(trained, network=new_style(trained.network, table, options), draft=draft)


_SPREADS = ("spread", "readable_spread")


def _spread(old: Any, table: TrainingTable) -> Spread | None:
    if old is None or isinstance(old, Spread):
        return old
    sizes: Any = new_style(old.network, table, Options(loss="gamma"))
    return Spread(sizes, old.quantiles, old.never_negative)


def new_style(network: Any, table: TrainingTable, options: Options) -> AnyNetwork:
    """The network of a `Trained` or `Draft`, folded unless it is of the new record already."""
    if isinstance(network, AnyNetwork):
        return network
    tables = {node: list(map(_piece, tables)) for node, tables in network.tables.items()}
    arrays = network.nodes, network.neurons, network.terms, network.weights, network.answers
    old = migrate.OldNetwork(*arrays, network.tests, tables)
    link = Link.of_classes(network.n_classes, float(network.floor))
    if options.loss != LOG_LOSS:
        link = Link("identity" if options.loss == "squared_error" else "log")
    matrix = table.matrix[:: -(-len(table.matrix) // _TYPICAL_ROWS)]
    matrix = np.sort(matrix, axis=0)  # So that the order of the rows changes no mean.
    ranges = np.nan_to_num(np.column_stack([np.fmin.reduce(matrix), np.fmax.reduce(matrix)]))

    def mean_of(factor: Any) -> float:
        from upstartnet.network.terms import factor_values

        if factor["column"] >= matrix.shape[1] or factor["kind"] < migrate.STEP:
            return float(factor["gap"])
        return float(factor_values(matrix, np.arange(len(matrix)), np.array([factor])).mean())

    rows = migrate.TrainingRows(ranges, mean_of)
    return migrate.fold_effects(old, link, rows, is_card=options.scale is not None)


def _piece(table: Any) -> migrate.Piece:
    axes = tuple(
        Axis(Quantity(*map(int, vars(a.quantity).values())), a.knots * 1.0, a.exact * 1.0)
        for a in table.axes
    )
    shares = tuple(axis.shares for axis in table.axes)
    return migrate.Piece(axes, shares, np.moveaxis(table.values, 0, -1))
