"""Each row's strongest columns, chosen and worded as by `explain/reasons.py`."""

from collections import defaultdict
from collections.abc import Sequence

from upstartnet.export.plan import Plan
from upstartnet.export.sql.effects import Effects
from upstartnet.export.sql.networks import Term
from upstartnet.export.sql.numerals import Numerals
from upstartnet.export.sql.syntax import case, total
from upstartnet.model.link import LARGEST_EXPONENT
from upstartnet.phrases import printable

_NEGLIGIBLE = "1e-12"
_LONGEST_CELL = 40


class Reasons:
    def __init__(self, plan: Plan, effects: Effects) -> None:
        self.plan = plan
        self.effects = effects
        self.steps = effects.steps
        self.dialect = effects.dialect
        self.numerals = Numerals(effects.steps)

    def columns(self, terms: Sequence[Term], per_score: float, towards: str) -> list[str]:
        """Those for the class whose index is `towards`. `terms` count `per_score` to a score."""
        dialect, define, fitted = self.dialect, self.steps.define, self.plan.fitted
        pushes = self._pushes(terms, per_score, towards)
        size = "ABS({})" if fitted.is_regression else "{}"
        sizes = {column: size.format(push) for column, push in pushes.items()}
        cells = {column: self._cell_text(column) for column in pushes}
        reasons = []
        for rank in range(1, min(self.plan.n_reasons, len(pushes)) + 1):
            top = define("ranked", "top_push", dialect.greatest(*sizes.values(), _NEGLIGIBLE))
            firsts = [(size, str(column)) for column, size in sizes.items()]
            leader = case([(f"{top} > {_NEGLIGIBLE}", case(firsts, subject=top))])
            leader = define("ranked", f"column_{rank}", leader)
            push = define("ranked", f"push_{rank}", dialect.switch(leader, pushes))
            amount = self._push_text(push, towards)
            if fitted.offset is not None:
                role = case([(f"{leader} = {fitted.offset}", "'offset, '")], "''")
                amount = f"{role} || {amount}"
            reasons.append(f"{self._finding(leader, cells)} || ' (' || {amount} || ')'")
            sizes = {
                column: define("ranked", "rest", case([(f"{leader} = {column}", "0")], size))
                for column, size in sizes.items()
            }
        return reasons + [dialect.as_text("NULL")] * (self.plan.n_reasons - len(reasons))

    def _pushes(self, terms: Sequence[Term], per_score: float, towards: str) -> dict[int, str]:
        """Each column's, to the log-odds or the lead over the mean score; on a card, in points."""
        dialect, fitted, parts = self.dialect, self.plan.fitted, defaultdict(list)
        for columns, values, is_reached in terms:
            shares = [f"{v} / {dialect.real(len(columns))}" if columns[1:] else v for v in values]
            shares = [case([(is_reached, share)], "0") if is_reached else share for share in shares]
            for column in columns:
                parts[column].append(shares)
        pushes = {}
        for column in sorted(parts):
            name = self.effects.cells[column].column.name
            by_output = zip(*parts[column], strict=True)
            sums = [
                self.steps.define("shared", f"sum_{name}", total(shares)) for shares in by_output
            ]
            push = sums[0] if fitted.is_regression else f"(2 * {towards} - 1) * {sums[0]}"
            if sums[1:]:
                mean = f"({total(sums)}) / {dialect.real(len(sums))}"
                push = f"{dialect.switch(towards, dict(enumerate(sums)))} - {mean}"
            if fitted.scale:
                push = f"ROUND({push} * {dialect.real(fitted.scale.factor / per_score)})"
            pushes[column] = self.steps.define("pushes", f"push_{name}", push)
        return pushes

    def _cell_text(self, index: int) -> str | None:
        """That of a level or a date; None for a number."""
        cell, x, dialect = self.effects.cells[index], self.effects.cell(index), self.dialect
        if cell.column.kind == "number":
            return None
        if cell.column.kind == "date":
            ticks = f"ROUND(({x} - FLOOR({x})) * {dialect.real(1e6)})"
            clock = dialect.clock_text(f"CAST(FLOOR({x}) AS BIGINT)")
            exact = f"{clock} || '.' || {self.numerals.padded(ticks, '1000000')}"
            return case([(f"{ticks} > 0", exact)], f"REPLACE({clock}, ' 00:00:00', '')")
        given = cell.spelled
        tail = _LONGEST_CELL // 3
        start = f"SUBSTR({given}, 1, {_LONGEST_CELL - tail - 1})"
        shortened = f"{start} || '…' || SUBSTR({given}, LENGTH({given}) - {tail - 1})"
        unseen = case([(f"LENGTH({given}) > {_LONGEST_CELL}", shortened)], given)
        levels = [dialect.text(printable(level, _LONGEST_CELL)) for level in cell.column.levels]
        return dialect.switch(x, dict(zip(cell.keys, levels, strict=True)), unseen)

    def _finding(self, leader: str, texts: dict[int, str | None]) -> str:
        """Such as `age = 40`, for the column whose index is `leader`."""
        dialect, effects = self.dialect, self.effects
        numbers = {index: effects.cell(index) for index, text in texts.items() if text is None}
        numeral = ""
        if numbers:
            value = self.steps.define("ranked", "cell", dialect.switch(leader, numbers))
            digits = case([(f"ABS({value}) >= 1e5 AND ABS({value}) < 1e15", "12")], "6")
            sign = case([(f"{value} < 0", "'-'")], "''")
            numeral = f"{sign} || {self.numerals.significant(f'ABS({value})', digits, 1e-5)}"
            numeral = self.steps.define("wording", "cell_text", numeral)
        findings = {}
        for index, text in texts.items():
            name = printable(effects.cells[index].column.name)
            gap = f"{effects.cell(index)} IS NULL", dialect.text(f"{name} is missing")
            findings[index] = case([gap], f"{dialect.text(f'{name} = ')} || {text or numeral}")
        return dialect.switch(leader, findings)

    def _push_text(self, push: str, towards: str) -> str:
        fitted, numerals = self.plan.fitted, self.numerals
        if fitted.scale:  # A push is above 0, and towards the risky class it takes points away.
            sign = case([(f"{towards} = {fitted.scale.positive}", "'-'")], "'+'")
            unit = case([(f"{push} = 1", "' point'")], "' points'")
            return f"{sign} || {numerals.whole(push)} || {unit}"
        if fitted.has_log_link:
            held = self.dialect.held(push, -LARGEST_EXPONENT, LARGEST_EXPONENT)
            factor = self.steps.define("wording", "factor", f"EXP({held})")
            far = numerals.significant(factor, case([(f"{factor} < 1", "2")], "4"), 1e-5)
            near = numerals.fixed(factor, case([(f"ABS({factor} - 1) < 0.005", "3")], "2"))
            branches = [
                (f"{factor} >= 1e4 AND {factor} < 1e15", numerals.grouped(factor)),
                (f"{factor} < 0.1 OR {factor} >= 100", far),
            ]
            return f"'x' || {case(branches, near)}"
        size = f"ABS({push})"
        branches = [
            (f"{size} >= 1000", numerals.grouped(size)),
            (f"{size} >= 0.005", numerals.fixed(size, "2")),
        ]
        sign = case([(f"{push} < 0", "'-'")], "'+'")
        return f"{sign} || {case(branches, numerals.significant(size, '1', 1e-4))}"
