"""The example tables of scikit-learn, and svmlight files."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn import datasets
from sklearn.feature_extraction import DictVectorizer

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
        words = (line.partition("#")[0].split() for line in text)
        rows, size = (row for row in enumerate(words, 1) if row[1]), _FEWEST_SPARSE_ROWS
        while batch := dict(islice(rows, size)):
            indexer = DictVectorizer(sparse=False)
            matrix = indexer.fit_transform(_pairs(source, *row) for row in batch.items())
            names = [SPARSE_TARGET, *(f"{SPARSE_PREFIX}{i}" for i in indexer.feature_names_)]
            table = pa.table([[row[0] for row in batch.values()], *matrix.T], names)
            where = locator(f"{source.name}, line", list(batch))
            yield Cells(table, source.name, where, source.share, target=SPARSE_TARGET, sparse=True)
            size = min(max(_BATCH_CELLS // len(names), _FEWEST_SPARSE_ROWS), 2 * size)


def _pairs(source: Source, line: int, words: list[str]) -> dict[int, float]:
    with suppress(ValueError):
        float(words[0])
        pairs = [word.split(":") for word in words[1:] if not word.startswith("qid:")]
        values = {int(index): float(value) for index, value in pairs}
        if len(values) == len(pairs) and min(values, default=0) >= 0:
            return values
    raise InputError(
        f"{source.name}, line {line}: a row must be a numeric label and then index:value pairs, "
        "each index once."
    )
