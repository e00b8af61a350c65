"""Formats that name and type their own columns: Parquet, ARFF, svmlight and the examples."""

import io
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import arff
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn import datasets

from upstartnet.errors import InputError
from upstartnet.files.cells import Cells, locator
from upstartnet.files.layout import require_distinct
from upstartnet.files.options import ReadOptions
from upstartnet.files.sources import Source

BATCH_CELLS = 1 << 18
SPARSE_TARGET, SPARSE_PREFIX = "label", "feature_"
_MOST_BATCH_ROWS = 1 << 16
_FEWEST_BATCH_ROWS = 1000
_FEWEST_SPARSE_ROWS = 64
_EXAMPLES: dict[str, Callable[..., Any]] = {
    "wine": datasets.load_wine,
    "iris": datasets.load_iris,
    "digits": datasets.load_digits,
    "breast-cancer": datasets.load_breast_cancer,
}
_ARFF_TYPE = re.compile(
    r"""(?i)^(\s*@attribute\s+(?:'.*'|".*"|\S+)\s+)(?:(integer)|date\b.*)\s*$"""
)


def _batch_rows(n_columns: int) -> int:
    return min(max(BATCH_CELLS // max(n_columns, 1), _FEWEST_BATCH_ROWS), _MOST_BATCH_ROWS)


def read_example(data: str) -> Cells:
    """One of the tables bundled with scikit-learn."""
    load = _EXAMPLES.get(data.partition(":")[2].lower().replace("_", "-"))
    if load is None:
        raise InputError(f"There is no {data}. The examples are {', '.join(_EXAMPLES)}.")
    bunch = load()
    columns = dict(zip(map(str, bunch.feature_names), bunch.data.T, strict=True))
    table = pa.table(columns | {"target": np.asarray(bunch.target_names)[bunch.target]})
    return Cells(table, data, locator(f"{data}, row", range(1, len(table) + 1)), target="target")


def read_parquet(source: Source, options: ReadOptions) -> Iterator[Cells]:
    """Batches of rows, a page at a time, so that a large row group is never held whole."""
    try:
        file = pq.ParquetFile(source.file, pre_buffer=False, buffer_size=1 << 16)
        require_distinct(file.schema_arrow.names, source.name)
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        total, done = file.metadata.num_rows, 0
        if total == 0:
            yield Cells(file.schema_arrow.empty_table().select(names), source.name, str)
        for group in range(file.num_row_groups):
            for batch in file.iter_batches(_batch_rows(len(names)), [group], use_threads=False):
                where = locator(f"{source.name}, row", range(done + 1, done + len(batch) + 1))
                done += len(batch)
                yield Cells(pa.table(batch.select(names)), source.name, where, done / total)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
        raise InputError(f"{source.name} cannot be read as Parquet: {error}") from None


def read_arff(source: Source, options: ReadOptions) -> Iterator[Cells]:
    numbers: list[int] = []
    line_number = 0

    def lines(text: Any) -> Iterator[str]:
        nonlocal line_number
        for line_number, line in enumerate(text, 1):  # noqa: B007
            # The library cuts 1.6 to 1 in an integer column, and knows no dates.
            line = _ARFF_TYPE.sub(lambda m: m[1] + ("numeric" if m[2] else "string"), line)
            yield re.sub(r"(?i)^\s*(@[a-z]+)\s+", r"\1 ", line.rstrip())

    with source.text(options.encoding) as text:
        try:
            loaded, rows = arff.load(lines(text), return_type=arff.DENSE_GEN), []
            for row in loaded["data"]:
                rows.append(row)
                numbers.append(line_number)
        except UnicodeError:
            raise
        except (arff.ArffException, ValueError, IndexError) as error:
            problem = _ARFF_FAULTS.get(type(error), "this is not valid ARFF")
            raise InputError(f"{source.name}, line {line_number}: {problem}. Mend it.") from None
    columns = {
        name: _arff_column([row[place] for row in rows], kind)
        for place, (name, kind) in enumerate(loaded["attributes"])
    }
    yield Cells(pa.table(columns), source.name, locator(f"{source.name}, line", numbers))


_ARFF_FAULTS = {
    arff.BadDataFormat: "this row does not have one value for each attribute",
    arff.BadNominalValue: "a value is not among those that its attribute declares",
    arff.BadNumericalValue: "a numeric attribute has a value that is not a number",
    arff.BadAttributeName: "this attribute's name is used twice",
    arff.BadAttributeType: "an attribute must be numeric, string, date or a list of values",
}


def _arff_column(cells: list[Any], kind: str | list[str]) -> pa.Array:
    if isinstance(kind, list):
        return pa.array(cells, pa.string()).dictionary_encode()
    return pa.array(cells, pa.string() if kind == "STRING" else pa.float64())


def read_svmlight(source: Source, options: ReadOptions) -> Iterator[Cells]:
    """Batches with a column for each index that occurs in them, and the labels as typed."""
    with source.text(options.encoding) as text:
        rows = ((n, line) for n, line in enumerate(text, 1) if line.partition("#")[0].strip())
        size = _FEWEST_SPARSE_ROWS
        while batch := list(islice(rows, size)):
            numbers, lines = zip(*batch, strict=True)
            where = locator(f"{source.name}, line", numbers)
            matrix = _sparse_rows(lines, where)
            used = np.unique(matrix.indices)
            narrowed = type(matrix)(
                (matrix.data, used.searchsorted(matrix.indices), matrix.indptr),
                shape=(len(lines), len(used)),
            )
            columns = {SPARSE_TARGET: pa.array(line.split(None, 1)[0] for line in lines)}
            for index, values in zip(used, narrowed.toarray(order="F").T, strict=True):
                columns[f"{SPARSE_PREFIX}{index}"] = pa.array(values)
            table = pa.table(columns)
            yield Cells(table, source.name, where, source.share, target=SPARSE_TARGET, sparse=True)
            size = min(max(16 * BATCH_CELLS // (len(used) + 1), _FEWEST_SPARSE_ROWS), 2 * size)


def _sparse_rows(lines: tuple[str, ...], where: Callable[[int], str]) -> Any:
    def load(text: str) -> Any:
        return datasets.load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)[0]

    try:
        return load("".join(lines))
    except (ValueError, OverflowError):
        for row, line in enumerate(lines):
            try:
                load(line)
            except (ValueError, OverflowError) as error:
                raise InputError(
                    f"{where(row)}: a row must be a numeric label and then index:value pairs in "
                    f"rising order ({error})."
                ) from None
        raise
