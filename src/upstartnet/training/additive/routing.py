"""How a node divides its rows among consultants: by the class that it names, or by a test."""

from typing import NamedTuple

import numpy as np

from upstartnet.network.tables import CELL
from upstartnet.network.terms import FACTOR
from upstartnet.training import config
from upstartnet.training.additive.columns import FLAG
from upstartnet.training.additive.design import factor_values
from upstartnet.training.additive.joint import JointFit
from upstartnet.training.additive.screening import routing_gains

_MOST_COLUMNS, _MOST_TERMS, _MOST_PLAIN, _MOST_CLASSES = 24, 128, 48, 32


class Route(NamedTuple):
    gain: float  # In nats: roughly what consultants would find.
    test: np.ndarray | None = None  # None routes by class.


def best_route(fit: JointFit, branches: np.ndarray) -> Route | None:
    """`branches` is where the classes would send each row. None if the constraints allow no way."""
    found, (of_terms, of_reads) = fit.found, fit.influence()
    menu, n_rows = found.menu, len(fit.own)
    ranked = np.argsort(-of_reads, kind="stable").tolist()
    reads = [
        read
        for read in ranked
        if (quantity := found.quantities[read]).source == CELL
        and quantity.column not in menu.constraints.signs
        and len(menu.routed_by | {quantity.column}) < (menu.constraints.most_together or np.inf)
    ][:_MOST_COLUMNS]
    tests = np.concatenate([np.zeros(0, FACTOR), *(found.offers[read].cuts for read in reads)])
    reads_of_tests = np.repeat(
        np.array(reads, int), [len(found.offers[read].cuts) for read in reads]
    )
    counts = np.bincount(branches[:n_rows])
    classes = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_CLASSES)]
    # The scores depend on every column, so under a constraint they may not route.
    if menu.constraints.signs or menu.constraints.limits_pairs or len(classes) < 2:
        classes = classes[:0]
    sides = factor_values(tests, reads_of_tests, found.cells[:, :n_rows])
    sides = np.vstack([sides, branches[:n_rows] == classes[:, None]], dtype=np.float32)
    if not len(sides):
        return None
    plain = np.flatnonzero(found.families <= FLAG)
    plain = plain[np.argsort(-np.append(of_reads, np.inf)[found.reads[plain]], kind="stable")]
    weighed = fit.pairs[np.argsort(-of_terms, kind="stable")[:_MOST_TERMS]]
    pairs = np.unique(np.vstack([plain[:_MOST_PLAIN, None] * [1, 0], weighed]), axis=0)
    gains = routing_gains(sides, found.values, pairs, fit.tangent)
    by_test, by_class = (
        gains[: len(tests)],
        gains[len(tests) :].sum() * (1 - 1 / max(len(classes), 1)),
    )
    if fit.is_regression:
        by_class *= config.RANGE_LEAD
    else:  # Rows that the node has fitted closely have chosen their own class's branch.
        by_class -= config.SELF_SELECTION * fit.freedom
    if len(classes) and by_class >= by_test.max(initial=-np.inf):
        return Route(by_class)
    best = int(by_test.argmax())
    test = tests[[best]]
    test["column"] = found.quantities[reads_of_tests[best]].column
    return Route(by_test[best], test)
