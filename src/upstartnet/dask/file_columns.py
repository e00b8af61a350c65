"""The roles and kinds of the columns of files that are too long to look at whole."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from upstartnet.errors import InputError
from upstartnet.files.cells import Cells
from upstartnet.files.gathering import named_like
from upstartnet.files.kinds import Typist, as_series
from upstartnet.files.layout import UNNAMED
from upstartnet.files.options import ReadOptions
from upstartnet.files.reading import Roles, columns_of, target_of
from upstartnet.table.column import BOOLEAN_LEVELS, Column
from upstartnet.table.dialect import TYPING, Typing
from upstartnet.table.inference import MOST_LEVELS


@dataclass(frozen=True)
class FileColumns:
    """What the first rows showed, which all later rows must follow."""

    heading: Cells  # The first file's columns, with no rows.
    options: ReadOptions
    typing: Typing
    target: str
    boolean_target: bool
    weight: str | None
    categorical: list[str]
    kinds: dict[str, Column | None]  # For each feature; None for a declared category.

    @classmethod
    def guess(cls, first: Cells, options: ReadOptions, roles: Roles) -> "FileColumns":
        if first.sparse:
            raise InputError(f"--dask cannot read svmlight. Convert {first.source} to Parquet.")
        heading = Cells(first.table.schema.empty_table(), first.source, str, named=first.named)
        first = first.without_empty_end()
        target = target_of(first, roles.target)
        weight, _, ignored, categorical = columns_of(first, roles, target)
        typist, kinds = Typist(first, options), dict[str, Column | None]()
        for name in first.names:
            if name in (target, weight, *ignored):
                if name != target and not first.named:  # It keeps its place.
                    kinds[name] = Column(name, "ignored")
            elif name in categorical:
                kinds[name] = Column(name, "category", pooled=True)
            elif (values := typist.guess(name)).notna().any() or not name.startswith(UNNAMED):
                kinds[name] = _kind(name, values, typist.typing().day_first.get(name))
        if all(kind and kind.kind == "ignored" for kind in kinds.values()):
            raise InputError(f"{first.source} has no column to learn from besides {target!r}.")
        is_boolean = pa.types.is_boolean(first.table[target].type)
        typing = typist.typing()
        options = replace(options, trained=typing.dialect)
        return cls(heading, options, typing, target, is_boolean, weight, categorical, kinds)

    def labels(self, cells: Cells) -> pd.Series:
        """The labels as text, with a gap where a row has none."""
        cells = cells if self.target in cells.names else named_like(self.heading, cells)
        typist = Typist(cells, self.options)
        is_declared = pa.types.is_dictionary(cells.table[self.target].type)
        return as_series((typist.declared_levels if is_declared else typist.text)(self.target))

    def typed(self, cells: Cells) -> pd.DataFrame:
        """The features, the labels and any weights."""
        cells = named_like(self.heading, cells)
        typist, labels = Typist(cells, self.options), self.labels(cells)
        columns = {name: _follow(cells, typist, name, kind) for name, kind in self.kinds.items()}
        if self.weight is not None:
            columns[self.weight] = weights = pd.Series(typist.numbers(self.weight))
            if (faulty := (labels.notna() & ~(weights >= 0)).to_numpy()).any():
                raise cells.fault(self.weight, faulty, "but a weight must be a number from 0 up.")
        return pd.DataFrame(columns | {self.target: labels}, copy=False)

    def features(self, typed: pd.DataFrame) -> pd.DataFrame:
        declared = {name: "category" for name, kind in self.kinds.items() if kind is None}
        features = typed[list(self.kinds)].astype(declared)
        if self.weight is not None and self.weight in self.kinds:
            features = features.assign(**{self.weight: np.nan})
        features.attrs[TYPING] = self.typing
        return features


def _kind(name: str, values: pd.Series, day_first: bool | None) -> Column | None:
    if values.dtype.kind == "f":
        return Column(name, "number")
    if values.dtype.kind == "M":
        return Column(name, "date", day_first=day_first)
    if values.dtype.kind == "b":
        return Column(name, "category", BOOLEAN_LEVELS, holds="booleans")
    if isinstance(values.dtype, pd.CategoricalDtype):
        return None
    return Column(name, "category", tuple(values.value_counts().index[:MOST_LEVELS]), pooled=True)


def _follow(cells: Cells, typist: Typist, name: str, kind: Column | None) -> pd.Series | float:
    if kind is None:
        return as_series(typist.declared_levels(name))
    if kind.holds == "booleans":
        return _booleans(cells, typist, kind)
    if kind.kind == "number":
        remedy = f" For levels add --categorical {name!r}, or drop it with --ignore."
        return pd.Series(typist.numbers(name, remedy=remedy), copy=False)
    return np.nan if kind.kind == "ignored" else typist.follow(name, kind)


def _booleans(cells: Cells, typist: Typist, kind: Column) -> pd.Series:
    """A later file may hold them as 0 and 1, or as words."""
    if pa.types.is_boolean(cells.table[kind.name].type):
        return typist.guess(kind.name)
    text = as_series(typist.text(kind.name))
    levels = text.map({cell: kind.level_by_truth(cell) for cell in text.dropna().unique()})
    if (faulty := (text.notna() & levels.isna()).to_numpy()).any():
        problem = (
            f"but earlier rows hold true and false. Mend it, or add --categorical {kind.name!r}."
        )
        raise cells.fault(kind.name, faulty, problem)
    return levels.map({"False": False, "True": True}).astype("boolean")
