"""Comparing an export's answers with the model's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from upstartnet.export import databases, running
from upstartnet.export.plan import Plan
from upstartnet.export.running import Answers

TOLERANCE = 1e-9
FLOAT_TOLERANCE = 1e-3  # For a regression; of a classifier, only labels are held to account.
FLOAT_AGREEMENT = 0.999  # The share of rows on which single precision must agree.


@dataclass(frozen=True)
class Agreement:
    expected: Answers
    given: Answers
    differences: np.ndarray  # Each row's largest in a probability, or relative in a prediction.
    faulty_rows: np.ndarray  # Those with another answer, or a difference above the tolerance.
    passes: bool


def answered_classes(plan: Plan, matrix: np.ndarray) -> np.ndarray:
    """Each row's, as an index."""
    fitted = plan.fitted
    if (cut := plan.cut) is None:
        return fitted.answers(matrix).argmax(axis=1)
    if fitted.scale and cut.in_points:
        measured = fitted.scale.points(fitted.scores(matrix))
    else:
        measured = fitted.answers(matrix)[:, cut.label]
    return np.where(measured >= cut.threshold, cut.label, 1 - cut.label)


def expected_answers(plan: Plan, matrix: np.ndarray) -> Answers:
    fitted = plan.fitted
    if fitted.is_regression:
        return Answers(fitted.predictions(matrix).tolist(), np.zeros((len(matrix), 0)))
    labels = fitted.classes[answered_classes(plan, matrix)].tolist()
    points = fitted.scale.points(fitted.scores(matrix)) if fitted.scale else None
    return Answers(labels, fitted.answers(matrix), points)


def compare(
    plan: Plan, X: Any, given: Answers, single: bool = False, reasons: np.ndarray | None = None
) -> Agreement:
    """`reasons` are the model's, if the export's are to be held to them."""
    expected = expected_answers(plan, plan.fitted.schema.encode(X))._replace(reasons=reasons)
    if plan.fitted.is_regression:
        wanted = np.array(expected.predictions)
        # A prediction near zero is the difference of larger amounts, and has their rounding.
        sizes = np.maximum(abs(wanted), max(abs(wanted).mean(), np.finfo(float).tiny))
        differences = abs(wanted - np.array(given.predictions, np.float64)) / sizes
        is_right = differences <= (FLOAT_TOLERANCE if single else TOLERANCE)
    else:
        differences = np.abs(expected.probabilities - given.probabilities).max(axis=1)
        pairs = zip(expected.predictions, given.predictions, strict=True)
        is_right = np.array([a == b for a, b in pairs]) & (
            differences <= (1 if single else TOLERANCE)
        )
        if expected.points is not None:
            is_right &= np.asarray(expected.points) == given.points
    if reasons is not None:
        is_right &= (reasons == given.reasons).all(axis=1)
    passes = bool(is_right.mean() >= (FLOAT_AGREEMENT if single else 1))
    return Agreement(expected, given, differences, np.flatnonzero(~is_right), passes)


def check_onnx(plan: Plan, X: Any, written: bytes) -> Agreement:
    return compare(plan, X, running.run_onnx(written, plan, X))


def check_c(
    plan: Plan, X: Any, source: str, prefix: str = "upstart", precision: str = "double"
) -> Agreement:
    given = running.run_c(source, plan, X, prefix, precision)
    return compare(plan, X, given, single=precision == "float")


def check_sql(
    plan: Plan,
    X: Any,
    query: str,
    dialect: str,
    rows: pa.Table,
    table: str = "data",
    keep: Sequence[str] = (),
    reasons: np.ndarray | None = None,
) -> Agreement:
    """Run `query` on `rows`: the raw cells, never cleaned by us, from which `X` was read."""
    present = {name.encode().lower() for name in rows.column_names}  # As the engines fold them.
    for name in keep:
        if name.encode().lower() not in present:
            rows = rows.append_column(name, pa.array(np.zeros(len(rows))))
    answered = [row[len(keep) :] for row in databases.run_query(query, dialect, table, rows)]
    given = running.answers_of(answered, bool(plan.fitted.scale), plan.n_reasons)
    return compare(plan, X, given, reasons=reasons)
