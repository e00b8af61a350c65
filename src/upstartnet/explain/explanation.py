"""What `model.explain(X)` returns."""

import operator
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from upstartnet.errors import InputError
from upstartnet.explain.branches import class_named
from upstartnet.explain.cells import cells_of
from upstartnet.explain.names import role_of
from upstartnet.explain.rules import Condition, reason, rules_of
from upstartnet.explain.story import Contribution, RowExplanation, Step
from upstartnet.explain.tracing import NOBODY, trace
from upstartnet.explain.units import points_for
from upstartnet.explain.wording import counted
from upstartnet.fitted import Fitted
from upstartnet.model.network import Network
from upstartnet.model.routers import Test
from upstartnet.table.sources import Table, as_table

_PRINTED_ROWS = 5
_SIDES = "low", "high"  # What a regression's consultants are for.


class Explanation:
    """Why each row got its label. Print it, index it by row, or call `to_frame()`."""

    def __init__(
        self, fitted: Fitted, X: Any, only_row: int | None = None, one_step: bool = False
    ) -> None:
        """With `one_step`, a lone tree is explained as a committee is."""
        table = as_table(X) if only_row is None else _one_row(as_table(X), only_row)
        matrix = fitted.schema.encode_table(table)
        self._one_step = one_step or len(fitted.networks) > 1
        self._fitted, (self._steps, self._parts) = fitted, trace(fitted, matrix, self._one_step)
        self._matrix = matrix.copy()  # It may be the user's own array.
        self._first_steps = np.searchsorted(self._steps["row"], np.arange(len(matrix) + 1))
        self._first_parts = np.append(0, np.cumsum(self._steps["n_parts"]))
        # Indexing these with NOBODY gives None.
        self._labels = np.array([*(fitted.classes.tolist() or _SIDES), None], dtype=object)
        self._names = np.array([*fitted.schema.names, None], dtype=object)
        self._cells = np.full((len(matrix), len(self._names)), None)
        for index in np.setdiff1d(self._parts["column"], NOBODY):
            column = fitted.schema.columns[index]
            self._cells[:, index] = cells_of(column, matrix[:, index], table, index)

    def __len__(self) -> int:
        return len(self._cells)

    def __iter__(self) -> Iterator[RowExplanation]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, row: int) -> RowExplanation:
        if not -len(self) <= operator.index(row) < len(self):
            raise IndexError(f"There is no row {row} among the {len(self)} explained.")
        row = int(row) % len(self)
        steps = [self._step(index) for index in range(*self._first_steps[row : row + 2])]
        path = [step.node for step in steps if step.node is not None]
        fitted, last, points = self._fitted, steps[-1], None
        floor = 0.0 if self._one_step else fitted.link.floor
        if (scale := fitted.scale) and isinstance(card := fitted.networks[0], Network):
            said = self._steps["said"][self._first_steps[row]]
            points = {"(base)": int(scale.points(card.nodes[0].bias[None])[0])}
            for part in last.contributions:
                points[part.column] = points_for(scale, part.contribution, said)
        answer = last.said, last.probability
        return RowExplanation(row, *answer, path, steps, floor, points, fitted.has_log_link)

    def __repr__(self) -> str:
        told = [repr(self[row]) for row in range(min(len(self), _PRINTED_ROWS))]
        if len(self) > _PRINTED_ROWS:
            rest = counted(len(self) - _PRINTED_ROWS, "more row")
            told.append(f"... and {rest}. Index this explanation, or call to_frame().")
        return "\n\n\n".join(told) or "No rows."

    def to_frame(self) -> pd.DataFrame:
        """One line for each row, node on its path, and column weighed there."""
        steps = np.repeat(self._steps, self._steps["n_parts"])
        columns, is_regression = self._parts["column"], self._fitted.is_regression
        said = steps["answer"] if is_regression else self._fitted.classes[steps["said"]]
        frame = pd.DataFrame(
            {
                "row": steps["row"],
                "node": steps["node"],
                "said": said,
                "probability": steps["answer"],
                "verdict": _verdicts(steps),
                "rival": self._labels[steps["rival"]],
                "column": self._names[columns],
                "value": pd.Series(self._cells[steps["row"], columns], dtype=object),
                "contribution": self._parts["contribution"],
                "change": self._parts["change"],
                "bias": steps["bias"],
                "score": steps["score"],
            }
        )
        if is_regression:
            frame = frame.rename(columns={"said": "prediction"})
            return frame.drop(columns=["probability", "verdict", "rival"])
        if self._one_step:
            return frame.drop(columns=["node", "verdict", "rival", "change"])
        return frame

    def _step(self, index: int) -> Step:
        step = self._steps[index]
        parts = self._parts[slice(*self._first_parts[index : index + 2])]
        parts = parts[np.lexsort((-abs(parts["contribution"]), -abs(parts["change"])))]
        consulted, rule, test = self._routing(*step[["row", "node", "branch"]].item())
        cells = self._cells[step["row"]]
        told = Step(
            node=None if step["node"] == NOBODY else int(step["node"]),
            said=self._labels[step["said"]],
            probability=float(step["answer"]),
            verdict=_verdicts(self._steps[index : index + 1])[0],
            consulted=consulted,
            rival=self._labels[step["rival"]],
            score=float(step["score"]),
            bias=float(step["bias"]),
            bias_change=float(step["bias_change"]),
            rule=rule,
            contributions=[
                Contribution(
                    self._names[column], cells[column], total, change, role_of(self._fitted, column)
                )
                for column, total, change in parts.tolist()
                if column != NOBODY
            ],
            test=test,
            held=float(step["held"]),
        )
        if not self._fitted.is_regression:
            return told
        verdict = told.verdict and "adjusted"
        return replace(told, said=told.probability, probability=None, verdict=verdict)

    def _routing(self, row: int, node: int, branch: int) -> tuple[Any, str | None, str | None]:
        """The class whose consultant is asked next, the rule that applied, and the test passed."""
        if node == NOBODY:
            return None, None, None
        network, schema = self._fitted.networks[0], self._fitted.schema
        cells, consulted = self._matrix[row], None
        if network.wiring.consultants[branch] >= 0:
            router = network.nodes[node].router if isinstance(network, Network) else None
            if isinstance(router, Test):
                return None, None, Condition.of(router).on(cells).text(schema)
            consulted = self._labels[class_named(network, branch)]
        rules = rules_of(network, node)
        return consulted, reason(rules, cells, schema) if rules else None, None


def _one_row(table: Table, row: int) -> Table:
    if not -table.n_rows <= row < table.n_rows:
        size = counted(table.n_rows, "row")
        raise InputError(f"There is no row {row}: X has {size}, numbered from 0.")
    return Table(1, table.labels, lambda place: table.cells(place).take([row]))


def _verdicts(steps: np.ndarray) -> np.ndarray:
    which = np.where(steps["earlier"] == NOBODY, 0, 1 + (steps["said"] != steps["earlier"]))
    return np.array([None, "concurred", "overturned"])[which]
