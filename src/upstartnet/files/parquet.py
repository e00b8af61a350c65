"""Parquet, with the index that pandas or Dask may have stored in it."""

from collections.abc import Iterator
from itertools import accumulate

import pyarrow as pa
import pyarrow.parquet as pq

from upstartnet.errors import InputError
from upstartnet.files.cells import Cells, locator
from upstartnet.files.layout import require_distinct
from upstartnet.files.options import ReadOptions
from upstartnet.files.sources import Source
from upstartnet.table.text import decoded

BATCH_CELLS = 1 << 18
_FEWEST_BATCH_ROWS, _MOST_BATCH_ROWS = 1000, 1 << 16
_UNNAMED_INDEXES = ("__index_level_", "__null_dask_index__")


def read_parquet(
    source: Source, options: ReadOptions, groups: range | None = None, only: str | None = None
) -> Iterator[Cells]:
    """Batches of rows, a page at a time, so that a large row group is never held whole.

    It may be held to some row `groups`, and to `only` one column if the file has that.
    """
    try:
        file = pq.ParquetFile(
            source.file, pre_buffer=False, buffer_size=1 << 16, coerce_int96_timestamp_unit="us"
        )
        require_distinct(names := file.schema_arrow.names, source.name)
        sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
        starts, columns = [0, *accumulate(sizes)], [only] if only in names else None
        ranges, row_names = _index_of(file.schema_arrow, starts[-1])
        size = min(max(BATCH_CELLS // max(len(names), 1), _FEWEST_BATCH_ROWS), _MOST_BATCH_ROWS)
        for group in groups or range(len(sizes)):
            end = starts[group]
            for batch in file.iter_batches(size, [group], columns, use_threads=False):
                start, end = end, end + len(batch)
                index = {name: pa.array(numbers[start:end]) for name, numbers in ranges.items()}
                stored = dict(zip(batch.schema.names, map(_plain, batch.columns), strict=True))
                where = locator(f"{source.name}, row", range(start + 1, end + 1))
                table = pa.table(stored | index)
                yield Cells(table, source.name, where, end / starts[-1], row_names=row_names)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
        raise InputError(f"{source.name} cannot be read as Parquet: {error}") from None


def _index_of(schema: pa.Schema, n_rows: int) -> tuple[dict[str, range], tuple[str, ...]]:
    """The index that pandas or Dask stored: any that is kept only as a range, and all its names."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    ranges = {
        str(each["name"]): numbers
        for each in index
        if isinstance(each, dict) and each["name"] not in (None, *schema.names)
        if len(numbers := range(each["start"], each["stop"], each["step"])) == n_rows
    }
    stored = (n for n in schema.names if n in index or n.startswith(_UNNAMED_INDEXES))
    return ranges, (*stored, *ranges)


def _plain(column: pa.Array) -> pa.Array:
    """Without string views; a dictionary stays, since it declares a category."""
    if pa.types.is_dictionary(column.type):
        return pa.DictionaryArray.from_arrays(column.indices, decoded(column.dictionary))
    return decoded(column)
