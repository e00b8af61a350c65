"""Numbers of 0 or more as the text that Python writes, by arithmetic: engines' formats differ."""

from upstartnet.export.sql.steps import Steps
from upstartnet.export.sql.syntax import case

_SPLITTER = 2.0**27 + 1  # Veltkamp's, which parts a double into two halves of its bits.


class Numerals:
    def __init__(self, steps: Steps) -> None:
        self.steps = steps
        self.dialect = steps.dialect

    def _define(self, stem: str, expression: str) -> str:
        return self.steps.define("wording", stem, expression)

    def _power(self, exponent: str) -> str:
        return f"POWER({self.dialect.real(10)}, {exponent})"

    def whole(self, value: str) -> str:
        return self.dialect.as_text(f"CAST({value} AS BIGINT)")

    def padded(self, value: str, limit: str) -> str:
        """A whole number below `limit`, a power of ten, with as many digits as that has zeros."""
        return f"SUBSTR({self.whole(f'{limit} + {value}')}, 2)"

    def fixed(self, size: str, decimals: str) -> str:
        """With a point and up to 11 decimals, rounded from the exact value as Python does it."""
        size = self._define("size", case([(f"{size} < 1e15", size)], "0"))
        scale = self._define("scale", self._power(decimals))
        spread = f"{size} * {self.dialect.real(_SPLITTER)}"
        high = self._define("high_bits", f"{spread} - ({spread} - {size})")
        below = self._define("below", f"FLOOR({size} * {scale})")
        excess = f"{high} * {scale} - {below} - 0.5 + ({size} - {high}) * {scale}"
        to_even = f"{below} - 2 * FLOOR({below} / 2.0)"
        rounding = case([(f"{excess} > 0", "1"), (f"{excess} < 0", "0")], to_even)
        units = self._define("units", f"{below} + {rounding}")
        whole = f"FLOOR({units} / {scale})"
        fraction = self.padded(f"{units} - {whole} * {scale}", scale)
        return self._define("numeral", f"{self.whole(whole)} || '.' || {fraction}")

    def significant(self, size: str, digits: str, smallest: float) -> str:
        """With no needless zeros, and with an exponent below `smallest` and from 1e15."""
        dialect = self.dialect
        once_rounded = f"{size} / (1 - {self._power(f'-({digits})')} / 2)"
        exponent = case([(f"{size} > 0", f"FLOOR(LOG10({once_rounded}))")], "0")
        exponent = self._define("exponent", exponent)
        is_plain = f"{self._power(exponent)} BETWEEN {dialect.real(smallest / 2)} AND 5e14"
        shift = self._define("shift", case([(is_plain, "0")], exponent))
        decimals = dialect.greatest(f"{digits} - 1 - {exponent} + {shift}", "0")
        text = self.fixed(f"{size} / {self._power(shift)}", decimals)
        marks = [(f"{shift} < -9", "'e-'"), (f"{shift} < 0", "'e-0'")]
        ending = f"{case(marks, dialect.text('e+'))} || {self.whole(f'ABS({shift})')}"
        trimmed = dialect.without_end(dialect.without_end(text, "0"), ".")
        return f"{trimmed} || " + case([(f"{shift} = 0", "''")], ending)

    def grouped(self, size: str) -> str:
        """A whole number from 1, with commas between its thousands."""
        rounded = f"ROUND({self.dialect.least(size, '999999999999999')})"
        digits = self._define("digits", self.padded(rounded, self.dialect.real(1e15)))
        groups = " || ',' || ".join(f"SUBSTR({digits}, {start}, 3)" for start in range(1, 15, 3))
        return self.dialect.without_start(groups, "0,")
