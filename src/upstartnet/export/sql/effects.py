"""Tests and effects as SQL, in the user's column names, levels and units."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from upstartnet.export.sql.cells import Cell
from upstartnet.export.sql.steps import Steps
from upstartnet.export.sql.syntax import Branch
from upstartnet.model.axis import (
    DIFFERENCE,
    FARTHEST_FRACTION,
    HOUR,
    RATIO,
    WEEKDAY,
    Axis,
    Quantity,
    mix,
)
from upstartnet.model.routers import ABOVE, LEVEL, Test

# By a quantity's source.
_QUANTITY_NAMES = ("{}", "{}_minus_{}", "{}_over_{}", "{}_hour", "{}_weekday", "{}_month")


class Effects:
    def __init__(self, steps: Steps, cells: dict[int, Cell]) -> None:
        self.steps = steps
        self.dialect = steps.dialect
        self.cells = cells
        self._quantities = {Quantity(index): cell.read() for index, cell in cells.items()}

    def title(self, *quantities: Quantity) -> str:
        names = ([self.cells[index].column.name for index in q.columns] for q in quantities)
        forms = (_QUANTITY_NAMES[quantity.source] for quantity in quantities)
        return "_by_".join(form.format(*parts) for form, parts in zip(forms, names, strict=True))

    def cell(self, column: int) -> str:
        return self._quantities[Quantity(column)]

    def read(self, quantity: Quantity) -> str:
        """The name of a cell, or of a difference, a ratio or a part of a date."""
        if quantity not in self._quantities:
            stem = f"value_{self.title(quantity)}"
            self._quantities[quantity] = self.steps.define("derived", stem, self._derived(quantity))
        return self._quantities[quantity]

    def _derived(self, quantity: Quantity) -> str:
        x, dialect = self.cell(quantity.column), self.dialect
        if quantity.source == DIFFERENCE:
            return f"{x} - {self.cell(quantity.other)}"
        if quantity.source == RATIO:
            return f"{x} / NULLIF({self.cell(quantity.other)}, 0)"

        def whole(seconds: int) -> str:
            return f"FLOOR(FLOOR({x}) / {dialect.real(seconds)})"

        days = whole(86_400)
        if quantity.source == HOUR:
            part = f"{whole(3600)} - 24 * {days}"
        elif quantity.source == WEEKDAY:  # 1970 began on a Thursday.
            part = f"{days} + 3 - 7 * FLOOR(({days} + 3) / {dialect.real(7)})"
        else:
            part = f"SUBSTR({dialect.clock_text(f'CAST(FLOOR({x}) AS BIGINT)')}, 6, 2)"
        return f"CAST({part} AS {dialect.double})"

    def _keys(self, column: int) -> Sequence | None:
        """A category's, after which comes the code of every other level."""
        cell = self.cells[column]
        return cell.keys if cell.column.kind == "category" else None

    def any_passes(self, tests: Sequence[Test]) -> str:
        """A condition that is true if one of `tests` passes, and else false or NULL."""
        by_column = defaultdict(list)
        for test in tests:
            by_column[test.column].append(test)
        ways = []
        for column, alike in by_column.items():
            ways += self._ways_to_pass(column, alike)
            if any(test.gap_passes for test in alike):
                ways.append(f"{self.cell(column)} IS NULL")
        return f"({' OR '.join(ways)})" if len(ways) > 1 else ways[0] if ways else "FALSE"

    def _ways_to_pass(self, column: int, tests: list[Test]) -> list[str]:
        x, dialect = self.cell(column), self.dialect
        if (keys := self._keys(column)) is not None:
            codes = np.arange(len(keys) + 1.0)
            passes = np.any([test.passes(codes) for test in tests], axis=0)
            listed = [keys[code] for code in np.flatnonzero(passes != passes[-1]).tolist()]
            if listed:
                return ["NOT " * bool(passes[-1]) + dialect.among(x, listed)]
            return [f"{x} IS NOT NULL"] if passes[-1] else []
        ways = []
        for test in tests:
            if test.kind in (ABOVE, LEVEL) and np.isfinite(test.value):
                operators = (">", "<=") if test.kind == ABOVE else ("=", "<>")
                ways.append(f"{x} {operators[bool(test.negated)]} {dialect.operand(test.value, x)}")
            elif test.passes(np.zeros(1)):
                ways.append(f"{x} IS NOT NULL")
        return ways

    def shifted(self, value: str, origin: float, x: str) -> str:
        sign = "-" if origin > 0 else "+"
        return f"({value} {sign} {self.dialect.operand(abs(origin), x)})" if origin else value

    def table(self, axes: Sequence[Axis], values: np.ndarray) -> str:
        """One output's `values` as a CASE, with another inside each branch for a grid.

        The result is a double, unless `values` are of an integer type.
        """
        if (values == values.flat[0]).all():
            return self.dialect.number(values.flat[0])
        axis, inner = axes[0], axes[1:]
        x, keys = self.read(axis.quantity), self._keys(axis.quantity.column)
        if keys is None:
            keys, by_key = axis.codes.tolist(), values[len(axis.knots) : -1]
            bands, otherwise = self._bands(axes, values), values[len(axis.knots) - 1]
        else:
            slots, fractions = axis.locate(np.arange(len(keys) + 1.0))
            fractions = fractions.reshape(-1, *[1] * len(inner))
            by_code = mix(values[slots], values[slots + 1], fractions).astype(values.dtype)
            by_key, otherwise = by_code[:-1], by_code[-1]
            bands = []
        if bands and axis.runs_on:
            last = bands.pop()[1]
        elif inner or values.dtype.kind == "i":
            last = self.table(inner, otherwise)
        else:
            last = self.dialect.real(otherwise)

        results = {
            key: self.table(inner, value)
            for key, value in zip(keys, by_key, strict=True)
            if bands or axis.runs_on or not np.array_equal(value, otherwise)
        }
        gap = f"{x} IS NULL", self.table(inner, values[-1])
        return self.dialect.listing([gap], x, results, bands, last)

    def _bands(self, axes: Sequence[Axis], values: np.ndarray) -> list[Branch]:
        """A branch up to each knot, but for those that say the same as the next."""
        (axis, *inner), dialect = axes, self.dialect
        x, knots = self.read(axis.quantity), axis.knots
        runs_on = axis.runs_on and len(knots) > 1
        ends = [] if runs_on else [(knots[0], self.table(inner, values[0]))]
        for low in np.flatnonzero(np.diff(knots)).tolist():
            result, width = self.table(inner, values[low]), knots[low + 1] - knots[low]
            if (slopes := (values[low + 1] - values[low]) / width).any():
                distance = self.shifted(x, knots[low], x)
                if runs_on and low in (0, len(knots) - 2):
                    far = float(f"{FARTHEST_FRACTION * width:.13g}")
                    distance = dialect.held(distance, -far, far)
                slope = self.table(inner, slopes) if inner else dialect.operand(slopes, x)
                result = f"{result} + {distance} * {slope}"
            ends.append((knots[low + 1], result))
        following = [result for _, result in ends[1:]]
        following.append("" if runs_on else self.table(inner, values[len(knots) - 1]))
        return [
            (f"{x} <= {dialect.operand(knot, x)}", result)
            for (knot, result), after in zip(ends, following, strict=True)
            if result != after
        ]

    def position(self, axis: Axis) -> str:
        """A row's slot plus its fraction of the way to the next. The axis must not run on."""
        positions = self.table([axis], np.arange(float(axis.n_slots)))
        return self.steps.define("positions", f"position_{self.title(axis.quantity)}", positions)

    def looked_up(self, positions: Sequence[str], values: np.ndarray) -> str:
        """`table` from constant arrays, which cost an engine far less than so many branches."""
        slots = [f"CAST(FLOOR({position}) AS INTEGER)" for position in positions]
        place = f"{slots[0]} * {values.shape[1]} + {slots[1]}" if slots[1:] else slots[0]

        def mixed(values: np.ndarray, side: int) -> str:
            if side == len(slots):
                return self.dialect.element(values.ravel(), f"{place} + 1")
            rises = np.diff(values, axis=side, append=values.take([-1], side))
            fraction = f"({positions[side]} - {slots[side]})"
            return f"({mixed(values, side + 1)} + {fraction} * {mixed(rises, side + 1)})"

        return mixed(values, 0)
