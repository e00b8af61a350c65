"""Whether the mark in a number like 1,234 is for decimals or thousands."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from upstartnet.table.column import Column
from upstartnet.table.dialect import Rules
from upstartnet.table.numbers import Readings
from upstartnet.table.text import as_text, is_text, matching

Head = Callable[[], Iterable[pa.ChunkedArray]]  # The first cells of each column.

_HEAD_CELLS, _FEWEST_HEAD_ROWS = 10_000, 32


def head_rows(n_columns: int) -> int:
    return max(_HEAD_CELLS // n_columns, _FEWEST_HEAD_ROWS)


@dataclass(frozen=True)
class MarkContext:
    """What a table tells of its decimal mark, where a column's own cells do not."""

    rules: Rules
    separator: str | None  # None for a frame.
    head: Head

    @cached_property
    def shown(self) -> str | None:
        """The mark in the table's first rows."""
        chunks = [c for cells in self.head() if is_text(cells) for c in as_text(cells).chunks]
        if not chunks:
            return None
        text = pa.concat_arrays(chunks)
        # A lone mark only: 192.168.100.200 says nothing of how its neighbours are written.
        return Readings.of(text.filter(matching(text, r"^[-+]?\d*[.,][-+\deE]*$"))).mark

    @property
    def certain(self) -> str | None:
        """The mark that no column's cells would overrule."""
        mark = self.rules.decimal or self.shown or ("." if self._expects_points else None)
        return None if self.separator is None and mark == "," else mark

    def of(self, doubtful: pa.Array, readings: Readings, trained: Column | None) -> str | None:
        """The mark of the `doubtful` cells, which are among those of `readings`."""
        has_commas = matching(doubtful, ",").any()
        if self._expects_points and not has_commas:
            # Quoted cells like "1,5" elsewhere may be decimals, or lists.
            return None if self.shown == "," else "."
        if self.shown is not None:
            return self.shown
        if trained is not None and trained.low < trained.high:
            values = np.array(readings)[:, readings.doubtful]
            fits = [((trained.low <= each) & (each <= trained.high)).all() for each in values]
            if fits[0] != fits[1]:
                return "." if fits[0] else ","
        is_english = matching(doubtful, r"^[-+(]*[$£¥].*,").all()  # As in $1,200.
        is_unclear = not is_english and (has_commas or self.separator == ";")
        return self._trained or (None if is_unclear else ".")

    @property
    def _trained(self) -> str | None:
        """A file with another separator comes from elsewhere, so it may have another mark too."""
        trained = self.rules.trained
        if self.separator is None:
            return trained.decimal if trained.decimal_in_frames else None
        return trained.decimal if self.separator == trained.separator else None

    @property
    def _expects_points(self) -> bool:
        return self.separator in (",", None) and self._trained != ","
