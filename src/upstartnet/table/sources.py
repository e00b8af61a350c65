"""One view of frames, arrays, lists and sparse matrices."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from upstartnet.errors import InputError
from upstartnet.memory import require_dense_room
from upstartnet.table.cells import Cells
from upstartnet.table.dialect import TYPING, Typing
from upstartnet.table.text import decoded, is_text

# Up to this many rows, one array of objects is quicker to get than each column by its type.
_FEW_ROWS = 8
_ROWS = (list, tuple)


@dataclass(frozen=True)
class Table:
    """Rows and columns as the user gave them."""

    n_rows: int
    labels: Sequence[Any]  # A frame's column labels as given; a `range` for an array.
    cells: Callable[[int], Cells]
    # The whole table, if every column has a numeric type. It may be the user's own array.
    numbers: np.ndarray | None = None
    typing: Typing | None = None  # How it was typed, if it was read from a file.

    @cached_property
    def named(self) -> bool:
        """False if the labels are only positions, as in `DataFrame(array)`."""
        return not all(isinstance(label, int | np.integer) for label in self.labels) or (
            sorted(self.labels) != list(range(len(self.labels)))
        )

    @cached_property
    def names(self) -> list[str]:
        return [column_name(label, self.named) for label in self.labels]


def column_name(label: Any, named: bool) -> str:
    """A label as text; in a table without names, position 3 is called "x3"."""
    return str(label) if named or not isinstance(label, int | np.integer) else f"x{label}"


def refuse_repeats(names: Sequence[str], needed: Sequence[str]) -> None:
    """Raise if one of `needed` is in `names` more than once."""
    counts = Counter(names)
    for name in needed:
        if counts[name] > 1:
            raise InputError(
                f"{counts[name]} columns are named {name!r}. Columns are matched by name, "
                "so rename or drop the duplicates."
            )


def as_table(X: Any, for_fitting: bool = False) -> Table:
    """View `X` as a table. Unless it is `for_fitting`, a few rows may lose their columns' types."""
    if isinstance(X, pd.DataFrame):
        return _from_pandas(X, for_fitting)
    if sparse.issparse(X):
        _require_two_dimensions(X.shape)
        require_dense_room("X", *X.shape)
        return _from_array(X.astype(np.result_type(X.dtype, float), copy=False).toarray(order="C"))
    if not isinstance(X, np.ndarray | list | tuple):
        try:
            frame = nw.from_native(X, pass_through=True)
        except nw.exceptions.DuplicateError as error:
            raise InputError(f"{error}\nRename or drop the duplicate columns.") from None
        if isinstance(frame, nw.DataFrame):
            return _from_narwhals(frame, for_fitting)
        if isinstance(frame, nw.LazyFrame):
            raise InputError(
                "X is a lazy frame. Load it first, with collect() or compute(); "
                "for Dask, use upstartnet.dask.DaskUpstartClassifier."
            )
    array = as_array(X, "X")
    if array.dtype.names and array.ndim == 1:
        return _from_pandas(pd.DataFrame(array), for_fitting)
    return _from_array(array)


def as_array(given: Any, name: str) -> np.ndarray:
    """An array in which each cell keeps its type."""
    has_text = isinstance(given, _ROWS) and _has_text(given)
    try:
        # NumPy would spell the numbers among text, and pad every cell to the longest.
        array = np.asarray(given, object if has_text else None)
        is_ragged = has_text and array.ndim == 1 and any(isinstance(row, _ROWS) for row in given)
    except ValueError:
        is_ragged = True
    if is_ragged:
        raise InputError(f"The rows of {name} differ in length; they must all be alike.")
    if np.ma.isMaskedArray(given) and not array.dtype.names and np.ma.is_masked(given):
        gap = np.array(np.nan if array.dtype.kind in "fiu" else None)
        return np.where(given.mask, gap, array)
    return array


def _has_text(given: Any) -> bool:
    if not isinstance(given, _ROWS):
        return isinstance(given, np.ndarray) and given.dtype.kind in "US"
    kinds = set(map(type, given))
    has_rows = any(issubclass(kind, (*_ROWS, np.ndarray)) for kind in kinds)
    return (
        any(map(_has_text, given)) if has_rows else any(issubclass(k, str | bytes) for k in kinds)
    )


def _require_two_dimensions(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise InputError(
            f"X must be a table of rows and columns, but its shape is {shape}. Reshape your data: "
            "X.reshape(1, -1) is one row and X.reshape(-1, 1) one column. From a frame, take "
            "frame.iloc[[row]] or frame[[column]]."
        )


def _from_array(array: np.ndarray, labels: Sequence[Any] | None = None) -> Table:
    _require_two_dimensions(array.shape)
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported. Give real and imaginary parts as columns.")
    return Table(
        len(array),
        range(array.shape[1]) if labels is None else labels,
        lambda place: array[:, place],
        array if array.dtype.kind in "fiu" else None,
    )


def _from_pandas(frame: pd.DataFrame, for_fitting: bool) -> Table:
    labels = frame.columns.tolist()
    if len(frame) <= _FEW_ROWS and not for_fitting:
        with suppress(NotImplementedError):  # pandas cannot work with Arrow's string views.
            array = frame.to_numpy()
            # A common float type would round the longest integers, which may be levels.
            if array.dtype.kind == "f" and (np.abs(array, dtype=np.float64) >= 2.0**53).any():
                array = frame.to_numpy(object)
            return _from_array(array, labels)
    dtypes = frame.dtypes.tolist()
    require_dense_room("X", len(frame), sum(isinstance(d, pd.SparseDtype) for d in dtypes))
    numeric = all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in dtypes)
    numbers = frame.to_numpy(np.float64) if numeric else None
    typing = frame.attrs.get(TYPING)
    by_label = all(type(label) is str for label in labels) and frame.columns.is_unique

    def cells(place: int) -> Cells:
        # A label finds its column in a third of the time that a position takes.
        return _workable(frame[labels[place]] if by_label else frame.iloc[:, place])

    return Table(len(frame), labels, cells, numbers, typing)


def _workable(cells: pd.Series) -> pd.Series:
    """A pandas column, with those of Arrow's types changed that pandas mishandles."""
    if not isinstance(cells.dtype, pd.ArrowDtype):
        return cells
    column = cells.array.__arrow_array__()
    return _from_arrow(column) if is_text(column) or pa.types.is_dictionary(column.type) else cells


def _from_arrow(column: pa.ChunkedArray) -> pd.Series:
    cells = decoded(column).to_pandas(integer_object_nulls=True)
    return cells.astype("category") if pa.types.is_dictionary(column.type) else cells


def _from_narwhals(frame: nw.DataFrame[Any], for_fitting: bool) -> Table:
    names = frame.columns
    if 0 < len(frame) <= _FEW_ROWS and not for_fitting:
        objects = [cell for row in frame.rows() for cell in row]
        if not any(isinstance(cell, list | dict) for cell in objects):  # Arrow spells those.
            return _from_array(np.fromiter(objects, object).reshape(frame.shape), names)

    def cells(place: int) -> Cells:
        series = frame.get_column(names[place])
        if series.dtype in (nw.Int128, nw.UInt128, nw.Object):  # Arrow has no such type.
            return pd.Series(series.to_list(), dtype=object)
        if series.dtype.is_float() or (series.dtype.is_integer() and not series.null_count()):
            return series.to_numpy()
        native = series.to_native()
        return _from_arrow(native if isinstance(native, pa.ChunkedArray) else series.to_arrow())

    floats = bool(names) and all(dtype.is_float() for dtype in frame.schema.dtypes())
    return Table(len(frame), names, cells, frame.to_numpy() if floats else None)
