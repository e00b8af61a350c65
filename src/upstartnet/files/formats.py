"""What scikit-learn loads: its example tables, and svmlight files."""

import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn import datasets

from upstartnet.errors import InputError
from upstartnet.files.cells import Cells, locator
from upstartnet.files.options import ReadOptions
from upstartnet.files.sources import Source

SPARSE_TARGET, SPARSE_PREFIX = "label", "feature_"
_FEWEST_SPARSE_ROWS, _BATCH_CELLS = 64, 1 << 22
_EXAMPLES: dict[str, Callable[..., Any]] = {
    "wine": datasets.load_wine,
    "iris": datasets.load_iris,
    "digits": datasets.load_digits,
    "breast-cancer": datasets.load_breast_cancer,
    "diabetes": partial(datasets.load_diabetes, scaled=False),
}


def read_example(data: str) -> Cells:
    """One of the tables bundled with scikit-learn."""
    load = _EXAMPLES.get(data.partition(":")[2].lower().replace("_", "-"))
    if load is None:
        raise InputError(f"There is no {data}. The examples are {', '.join(_EXAMPLES)}.")
    bunch = load()
    columns = dict(zip(map(str, bunch.feature_names), bunch.data.T, strict=True))
    names = bunch.get("target_names")
    columns["target"] = bunch.target if names is None else np.asarray(names)[bunch.target]
    table = pa.table(columns)
    return Cells(table, data, locator(f"{data}, row", range(1, len(table) + 1)), target="target")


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
            size = min(max(_BATCH_CELLS // (len(used) + 1), _FEWEST_SPARSE_ROWS), 2 * size)


def _sparse_rows(lines: tuple[str, ...], where: Callable[[int], str]) -> Any:
    def load(text: str) -> Any:
        return datasets.load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)[0]

    with suppress(ValueError, OverflowError):
        return load("".join(lines))
    lines = tuple(map(_in_rising_order, lines))
    try:
        return load("".join(lines))
    except (ValueError, OverflowError):
        for row, line in enumerate(lines):
            try:
                load(line)
            except (ValueError, OverflowError) as error:
                raise InputError(
                    f"{where(row)}: a row must be a numeric label and then index:value pairs, "
                    f"each index once ({error})."
                ) from None
        raise


def _in_rising_order(line: str) -> str:
    label, *pairs = line.partition("#")[0].split()
    pairs.sort(key=lambda pair: "" if pair.startswith("qid") else pair.partition(":")[0].zfill(20))
    return " ".join([label, *pairs, "\n"])
