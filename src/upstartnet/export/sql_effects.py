"""Factors, tests and tables as SQL, in the user's column names, levels and units."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from sqlglot import exp

from upstartnet.export.sql_stages import Stages
from upstartnet.export.sql_syntax import (
    Sql,
    bracket,
    call,
    case,
    cast,
    divided,
    is_null,
    join,
    text,
    whole,
)
from upstartnet.network.tables import DIFFERENCE, HOUR, RATIO, WEEKDAY, Axis, Quantity
from upstartnet.network.terms import LEVEL, STEP
from upstartnet.table.column import Column

# By a quantity's source.
_QUANTITY_NAMES = ("{}", "{}_minus_{}", "{}_over_{}", "{}_hour", "{}_weekday", "{}_month")
_NEGLIGIBLE = 1e-100  # PostgreSQL raises an error on underflow, so a smaller factor becomes zero.
_FAR = 1e10  # A bound beyond this is only a guard against wild values.
_MOST_BANDS = 100  # A table with more distinct values is searched, not read line by line.


class Effects:
    """`cells` has the cleaned value of each column that the model reads."""

    def __init__(
        self,
        stages: Stages,
        columns: Sequence[Column],
        cells: Mapping[int, Sql],
        keys: Mapping[int, Sequence],
    ) -> None:
        self.keys = keys
        self.stages, self.dialect, self.columns = stages, stages.dialect, columns
        self.quantities = {Quantity(index): cell for index, cell in cells.items()}

    def name_of(self, quantity: Quantity) -> str:
        names = (self.columns[index].name for index in quantity.columns)
        return _QUANTITY_NAMES[quantity.source].format(*names)

    def cell(self, column: int) -> Sql:
        return self.quantities[Quantity(int(column))]

    def derive(self, quantity: Quantity) -> None:
        """Name a difference, a ratio or a part of a date."""
        if quantity not in self.quantities:
            name, value = f"value_{self.name_of(quantity)}", self._derived(quantity)
            self.quantities[quantity] = self.stages.define("derived", name, value)

    def _derived(self, quantity: Quantity) -> Sql:
        x, dialect = self.cell(quantity.column), self.dialect
        if quantity.source == DIFFERENCE:
            return join(exp.Sub, x, self.cell(quantity.other))
        if quantity.source == RATIO:
            return divided(x, call("nullif", self.cell(quantity.other), whole(0)))

        def count(unit: int, start: int = 0) -> Sql:
            seconds = self._shifted(call("floor", x), -start, x)
            return call("floor", divided(seconds, dialect.exactly_double(unit)))

        if quantity.source == HOUR:
            part = join(exp.Sub, count(3600), join(exp.Mul, whole(24), count(86_400)))
        elif quantity.source == WEEKDAY:  # 1970 began on a Thursday.
            weeks = join(exp.Mul, whole(7), count(7 * 86_400, 3 * 86_400))
            part = join(exp.Sub, count(86_400, 3 * 86_400), weeks)
        elif dialect.name == "sqlite":
            part = call("strftime", text("%m"), call("floor", x), text("unixepoch"))
        else:
            days = dialect.floor(count(86_400).expressions[0])
            day = join(exp.Add, cast(text("1970-01-01"), "DATE"), days)
            day = call("date_from_unix_date", days) if dialect.name == "bigquery" else day
            part = exp.Extract(this=exp.Var(this="MONTH"), expression=day)
        return cast(part, dialect.double)

    def is_level(self, index: int, code: float) -> Sql:
        """Never true of a gap. The last code stands for all but the known levels."""
        keys, x = self.keys[index], self.cell(index)
        if self.columns[index].kind != "category":  # A number's special code.
            return self.dialect.among(x, [float(code)])
        if code < len(keys):
            return self.dialect.among(x, [keys[int(code)]])
        return join(exp.And, exp.Not(this=is_null(x)), self.dialect.among(x, keys, False))

    def is_above(self, index: int, threshold: float) -> Sql:
        x = self.cell(index)
        if np.isinf(threshold):
            return exp.Boolean(this=bool(threshold < 0))
        return join(exp.GT, x, self.dialect.operand(threshold, x))

    def name_of_factor(self, factor: np.void) -> str:
        kind, index, origin, _, low, high, _ = factor.item()
        column = self.columns[index]
        if kind == LEVEL:
            return f"{column.name}_is_{(*column.levels, 'other')[int(origin)]}"
        if kind == STEP:
            ending = "missing" if origin == np.inf else f"above_{origin:g}"
        else:
            ending = f"from_{low:g}_to_{high:g}" if max(-low, high) < _FAR else "scaled"
        return f"{column.name}_{ending.replace('-', 'minus_')}"

    def factor(self, factor: np.void) -> Sql:
        kind, index, origin, slope, low, high, gap = factor.item()
        dialect, x = self.dialect, self.cell(index)
        when_missing = is_null(x), dialect.number(gap)
        if kind in (STEP, LEVEL):
            test = self.is_level(index, origin) if kind == LEVEL else self.is_above(index, origin)
            branches = [when_missing] * bool(gap) + [(test, whole(1))] * (origin < np.inf)
            return case(branches, dialect.exactly_double(0))
        held = x
        for bound, greatest in ((low, True), (high, False)):
            if np.isfinite(bound):
                held = dialect.extreme([held, dialect.operand(bound, x)], greatest)
        value = join(exp.Mul, self._shifted(held, origin, x), dialect.operand(slope, x))
        if dialect.name == "postgres" and abs(origin * slope) < 1e20 * _NEGLIGIBLE:
            speck = dialect.number(_NEGLIGIBLE)
            value = join(exp.Sub, join(exp.Add, value, speck), speck)
        return case([when_missing], value)

    def _shifted(self, value: Sql, origin: float, x: Sql) -> Sql:
        operator = exp.Sub if origin > 0 else exp.Add
        return bracket(operator, value, self.dialect.operand(abs(origin), x)) if origin else value

    def table(self, axes: Sequence[Axis], values: np.ndarray) -> Sql:
        """One neuron's `values` as a CASE, with another inside each branch for a grid.

        The result is a double, unless `values` are of an integer type.
        """
        if (values == values.flat[0]).all():
            return self.dialect.number(values.flat[0])
        axis, inner = axes[0], axes[1:]
        x, knots, n_knots = self.quantities[axis.quantity], axis.knots, len(axis.knots)

        def at(slot: int) -> Sql:
            return self.table(inner, values[slot])

        def segment(low: int) -> Sql:
            width = knots[low + 1] - knots[low]
            slopes = (values[low + 1] - values[low]) / width
            if not slopes.any():
                return at(low)
            slope = self.table(inner, slopes) if inner else self.dialect.operand(slopes, x)
            return join(exp.Add, at(low), join(exp.Mul, self._shifted(x, knots[low], x), slope))

        bands = [(join(exp.LTE, x, self.dialect.operand(knots[0], x)), at(0), values[0])]
        for low in np.flatnonzero(np.diff(knots)).tolist():
            is_flat = np.array_equal(values[low], values[low + 1])
            edge = join(exp.LTE, x, self.dialect.operand(knots[low + 1], x))
            bands.append((edge, segment(low), values[low] if is_flat else np.nan))
        levels = [level for _, _, level in bands[1:]] + [values[n_knots - 1]]
        on_curve = [
            (edge, result)
            for (edge, result, level), following in zip(bands, levels, strict=True)
            if not np.array_equal(level, following)
        ]
        is_plain = inner or values.dtype.kind == "i"
        last = at(n_knots - 1) if is_plain else self.dialect.exactly_double(values[n_knots - 1])
        return self._with_exact_values(axis, values, at, on_curve, last)

    def _with_exact_values(
        self,
        axis: Axis,
        values: np.ndarray,
        at: Callable[[int], Sql],
        on_curve: list[tuple[Sql, Sql]],
        last: Sql,
    ) -> Sql:
        """The branches for a gap and for levels or special values, before those `on_curve`."""
        x, column = self.quantities[axis.quantity], self.columns[axis.quantity.column]
        slots = dict(zip(axis.exact.tolist(), range(len(axis.knots), axis.n_slots), strict=False))
        usual = values[0]
        if column.kind == "category":
            keys = self.keys[axis.quantity.column]
            rest = slots.get(len(keys), 0)
            slots = {key: slots.get(code, 0) for code, key in enumerate(keys)}
            last, usual = at(rest) if rest else last, values[rest]
        groups: dict[bytes, list] = {}
        for key, slot in slots.items():
            if on_curve or not np.array_equal(values[slot], usual):
                groups.setdefault(values[slot].tobytes(), []).append(key)
        when_missing = is_null(x), at(axis.n_slots - 1)
        if len(groups) <= _MOST_BANDS:
            own = [(self.dialect.among(x, g), at(slots[g[0]])) for g in groups.values()]
            return case([when_missing, *own, *on_curve], last)
        results = {key: at(slots[key]) for group in groups.values() for key in group}
        if not on_curve and values.ndim == 1:
            return case([when_missing], self.dialect.switch(x, results, last))
        listed = self.dialect.switch(x, results, None)
        return case([when_missing], exp.Coalesce(this=listed, expressions=[case(on_curve, last)]))

    def position(self, axis: Axis) -> Sql:
        """A row's slot on `axis`, counting from 1, plus how far it lies towards the next."""
        return self.table([axis], np.arange(1.0, axis.n_slots + 1))

    def indexed(self, positions: Sequence[Sql], values: np.ndarray) -> Sql:
        """One neuron's `values` as constant arrays, which cost an engine far less than branches."""
        dialect = self.dialect
        slots = [dialect.floor(position) for position in positions]
        fractions = [bracket(exp.Sub, *pair) for pair in zip(positions, slots, strict=True)]
        place = slots[0]
        if len(slots) == 2:
            row = join(exp.Mul, bracket(exp.Sub, slots[0], whole(1)), whole(values.shape[1]))
            place = join(exp.Add, row, slots[1])

        def mixed(values: np.ndarray, side: int) -> Sql:
            if side == len(slots):
                return dialect.element(values.ravel(), place)
            rises = np.diff(values, axis=side, append=values.take([-1], side))
            rise = join(exp.Mul, fractions[side], exp.Paren(this=mixed(rises, side + 1)))
            return join(exp.Add, mixed(values, side + 1), rise)

        return mixed(values, 0)
