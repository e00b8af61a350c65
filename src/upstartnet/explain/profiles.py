"""A column's profile: the whole model's mean answer with that column set to each of some values.

Scoring every row at every value would take longer than the fit. So the mean is split in three:
the rows' own answers, the change that the root's tables make, and whatever else changes. Each of
the last two is averaged over as many rows as it takes to reach `_PRECISION`.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from upstartnet.errors import InputError
from upstartnet.explain.bands import closest_ties, level_bands, number_bands, sampled
from upstartnet.explain.wording import printable
from upstartnet.fitted import Fitted, Profile
from upstartnet.model.axis import Quantity
from upstartnet.model.effect import Effect
from upstartnet.model.network import Network, Node
from upstartnet.model.routers import ScoreSide

_PRECISION = 0.005  # The standard error of each part, in standard deviations of the target.
_FIRST_ROWS, _MOST_ROWS, _TIE_ROWS = 192, 65_536, 768
_MOST_CELLS = 100_000  # Of the answers that are worked out at once.
_MOST_ANSWERS = 3_000_000  # For one average. This bounds the time where classes are many.
_GIVEN_BANDS = 40, 100_000  # For a number and for a category, on rows that the user gives.
_EXACT_ROWS = 5_000_000  # On those rows, up to so many copies are all scored.
_MOST_RELATED = 200
_OfRows = Callable[[np.ndarray], np.ndarray]  # From some rows to `(rows, bands, classes)`.


def by_importance(fitted: Fitted) -> list[int]:
    """The columns that the model reads, but for an exposure."""
    columns = (index for index in fitted.schema.used if index != fitted.exposure)
    return sorted(columns, key=lambda index: -fitted.importances[index])


def leading_columns(fitted: Fitted) -> list[int]:
    """Those of them that have any importance."""
    return [index for index in by_importance(fitted) if fitted.importances[index] > 0]


def weighed_columns(fitted: Fitted) -> set[int]:
    """The columns that can change an answer."""
    networks = (*fitted.networks, *fitted.corrections)
    exposure = set() if fitted.exposure is None else {fitted.exposure}
    return exposure.union(*(network.columns for network in networks))


def answers(fitted: Fitted, matrix: np.ndarray) -> np.ndarray:
    """Each class's probability, or a regression's prediction as one column."""
    return fitted.predictions(matrix)[:, None] if fitted.is_regression else fitted.answers(matrix)


def profile_of(fitted: Fitted, index: int, X: Any) -> Profile | None:
    """On the rows of `X`; without them, what the fit stored, if it did."""
    if X is None:
        return fitted.profiles.get(index)
    matrix = fitted.schema.encode(X)
    if not len(matrix):
        raise InputError("X has no rows, and a profile is an average over some.")
    profiler = Profiler(fitted, matrix, np.ones(len(matrix)), _EXACT_ROWS)
    return profiler.profiles([index], *_GIVEN_BANDS)[index]


def tie_note(fitted: Fitted, index: int, profile: Profile) -> str:
    if profile.tied_to < 0:
        return ""
    name, other = (printable(fitted.schema.names[c], 48) for c in (index, profile.tied_to))
    return (
        f"{name} is closely tied to {other}, so changing it alone makes rows unlike any real ones. "
        "Read the two together."
    )


class Profiler:
    """Profiles over some weighted rows; on all of them while that takes up to `exact` copies."""

    def __init__(
        self, fitted: Fitted, matrix: np.ndarray, weights: np.ndarray, exact: int = 0
    ) -> None:
        self._fitted, self._exact = fitted, exact
        self._n_rows = np.count_nonzero(weights)
        rows, self._shares = sampled(weights, max(_MOST_ROWS, exact // 20))
        self._matrix = matrix if len(rows) == len(matrix) == self._n_rows else matrix[rows]
        self._answers = answers(fitted, self._matrix)
        self._mean = self._shares @ self._answers
        # Rows with like answers together, so that an even sample of them is stratified.
        self._order = np.argsort(self._answers.argmax(axis=1) + self._answers.max(axis=1))
        variances = self._mean * (1 - self._mean)
        if fitted.is_regression:
            variances = self._shares @ np.square(self._answers - self._mean)
        self._allowed = _PRECISION**2 * variances + 1e-300
        root = fitted.networks[0]
        is_lone = isinstance(root, Network) and len(fitted.networks) == 1
        self._root = root.nodes[0].effects if isinstance(root, Network) and is_lone else ()
        self._scores = fitted.scores(self._matrix) if self._root else np.zeros((0, 0))

    def profiles(self, columns: list[int], n_numbers: int, n_levels: int) -> dict[int, Profile]:
        """With about `n_numbers` bands for a number, and up to `n_levels` for a category."""
        fitted, weighed = self._fitted, weighed_columns(self._fitted)
        related = list(dict.fromkeys([*columns, *by_importance(fitted)[:_MOST_RELATED]]))
        sample = self._matrix[sampled(self._shares, _TIE_ROWS)[0]]
        ties, profiles = closest_ties(sample, related, fitted.schema.n_codes), {}
        for index in columns:
            column, cells = fitted.schema.columns[index], self._matrix[:, index].copy()
            tables = [effect for effect in self._root if effect.quantities == (Quantity(index),)]
            if column.kind == "category":
                bands, rows, n_special = level_bands(cells, tables, n_levels)
            else:
                bands, rows, n_special = number_bands(column, cells, tables, n_numbers)
            means = np.tile(self._mean, (len(bands), 1))
            if index in weighed:
                means = self._means(index, bands)
            rows = np.diff(np.rint(np.cumsum(rows) * (self._n_rows / len(cells))), prepend=0)
            profiles[index] = Profile(bands, rows, means, n_special, ties.get(index, -1))
        return profiles

    def _means(self, index: int, bands: np.ndarray) -> np.ndarray:
        fitted = self._fitted
        reading = [effect for effect in self._root if index in effect.columns]
        tables = [effect for effect in reading if _has_own_axis(effect, index)]
        by_tables = self._by_tables(tables, index, bands)
        means = np.tile(self._mean, (len(bands), 1))
        if tables:
            means += self._average(lambda r: by_tables(r) - self._answers[r, None], len(bands))
        is_all = len(fitted.networks) == fitted.networks[0].wiring.n_nodes == 1
        if not (is_all and tables and tables == reading and not fitted.corrections):
            by_model = partial(self._by_model, index, bands)
            means += self._average(lambda rows: by_model(rows) - by_tables(rows), len(bands))
        if fitted.is_regression:
            return means.clip(0) if fitted.link.low >= 0 or fitted.has_log_link else means
        return means.clip(0) / means.clip(0).sum(axis=1, keepdims=True)

    def _by_tables(self, tables: list[Effect], index: int, bands: np.ndarray) -> _OfRows:
        """What gives rows' answers at each band, if only the root's `tables` changed."""
        if not tables:
            return lambda rows: self._answers[rows, None]
        link, exposure, n_outputs = self._fitted.link, self._fitted.exposure, self._scores.shape[1]
        held = [_held(effect, index, bands) for effect in tables]
        constants = sum((e.values for e in held if not e.axes), np.zeros(len(bands) * n_outputs))
        without = _adding(np.zeros(n_outputs), [replace(e, values=-e.values) for e in tables])
        at_bands = _adding(constants, [effect for effect in held if effect.axes])

        def answers_of(rows: np.ndarray) -> np.ndarray:
            rest = without.scores(self._matrix, rows, self._scores[rows])
            scores = at_bands.scores(self._matrix, rows, np.tile(rest, len(bands)))
            given = link.answers(scores.reshape(-1, n_outputs)).reshape(len(rows), len(bands), -1)
            return given if exposure is None else given * self._matrix[rows, exposure, None, None]

        return answers_of

    def _by_model(self, index: int, bands: np.ndarray, rows: np.ndarray) -> np.ndarray:
        copies = self._matrix[rows].repeat(len(bands), axis=0)
        copies[:, index] = np.tile(bands, len(rows))
        return answers(self._fitted, copies).reshape(len(rows), len(bands), -1)

    def _average(self, changes_of: _OfRows, n_bands: int) -> np.ndarray:
        """Over a sample that grows until the differences of neighbours show it to be precise."""
        n_rows = len(self._order)
        count = n_rows if n_rows * n_bands <= self._exact else _FIRST_ROWS
        step = max(_MOST_CELLS // (n_bands * max(len(self._mean), self._matrix.shape[1] // 16)), 2)
        most = min(n_rows, _MOST_ANSWERS // (n_bands * len(self._mean)))
        while True:
            places, shares = sampled(self._shares[self._order], count, is_ordered=True)
            mean, squares = np.zeros((2, n_bands, len(self._mean)))
            for start in range(0, len(places), step):
                changes = changes_of(self._order[places[start : start + step]])
                mean += np.tensordot(shares[start : start + step], changes, 1)
                differences = np.diff(changes, axis=0)
                squares += np.einsum("rbc,rbc->bc", differences, differences)
            needed = (squares / (2 * count) / self._allowed).max()
            needed /= 1 + needed / n_rows  # The rows are finite.
            if count >= most or not needed > count:
                return mean
            count = min(int(max(1.3 * needed, 2 * count)), most)


def _adding(bias: np.ndarray, effects: list[Effect]) -> Node:
    return Node(bias, tuple(effects), ScoreSide(), (-1, -1), (0, 0), (0, 0))


def _has_own_axis(effect: Effect, index: int) -> bool:
    """Whether one axis reads the column, and nothing else."""
    return [q.columns for q in effect.quantities if index in q.columns] == [(index,)]


def _held(effect: Effect, index: int, bands: np.ndarray) -> Effect:
    """`effect` with its axis for a column held at `bands`. Each band has outputs of its own."""
    side = 0 if index in effect.quantities[0].columns else 1
    axis, others = effect.axes[side], effect.axes[:side] + effect.axes[side + 1 :]
    table = np.moveaxis(effect.values, side, 0)
    cells = Quantity(0, axis.quantity.source).read(bands[:, None])
    at_bands = Effect((axis,), table.reshape(len(table), -1)).at(cells)
    if not others:
        return Effect((), at_bands.ravel())
    by_slot = at_bands.reshape(len(bands), others[0].n_slots, -1).swapaxes(0, 1)
    return Effect(others, by_slot.reshape(len(by_slot), -1))
