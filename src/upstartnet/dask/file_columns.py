"""The kinds of the columns of files that are too long to look at whole."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from upstartnet.dask.tasks import Rows
from upstartnet.errors import InputError
from upstartnet.files.cells import Cells
from upstartnet.files.labels import label_words
from upstartnet.files.options import ReadOptions
from upstartnet.files.reading import (
    check_fixed,
    guess_features,
    guess_loss,
    label_texts,
    read_groups,
    read_targets,
    read_weights,
)
from upstartnet.files.roles import Plan, Roles
from upstartnet.table.column import Column
from upstartnet.table.dialect import TYPING, Typing
from upstartnet.table.targets import LOG_LOSS
from upstartnet.table.typer import Typer, column_for


@dataclass(frozen=True)
class FileColumns:
    """What the first rows showed, which all later rows must follow."""

    heading: Cells  # The first file's columns, with no rows.
    options: ReadOptions
    plan: Plan
    typing: Typing
    kinds: dict[str, Column]
    loss: str
    words: list[str]  # The usual markers of a gap that are labels.

    @classmethod
    def guess(cls, first: Cells, options: ReadOptions, roles: Roles) -> "FileColumns":
        if first.sparse:
            raise InputError(f"--dask cannot read svmlight. Convert {first.source} to Parquet.")
        heading = replace(first, table=first.table.schema.empty_table(), where=str)
        first = first.without_empty_end()
        plan, typer = Plan.of(first, roles), first.typer(options)
        features = guess_features(first, plan, typer)
        kinds = {
            name: replace(column_for(name, values), **typer.traits.get(name, {}))
            for name, values in features.items()
        }
        words = label_words(first, plan, typer)
        texts = label_texts(first, plan.target, typer, words)
        first, typing = first.keeping(texts.notna()), typer.typing()
        typer = replace(typer, where=first.where)
        loss = guess_loss(first, plan, typer, texts)
        if loss != LOG_LOSS:
            read_targets(first, typer, plan.target, loss, for_training=True)
        options = replace(options, trained=typing.dialect)
        return cls(heading, options, plan, typing, kinds, loss, words)

    def labels(self, cells: Cells) -> pd.Categorical:
        """The labels as text, with a gap where a row has none."""
        target = self.plan.target
        cells = cells if target in cells.names else cells.named_like(self.heading)
        return label_texts(cells, target, cells.typer(self.options), self.words)

    def typed(self, cells: Cells) -> Rows:
        """The rows that have a label, with a class still as its text."""
        labels = self.labels(cells)
        cells = cells.named_like(self.heading).keeping(labels.notna())
        typer = cells.typer(self.options)
        columns = {name: self._follow(cells, typer, kind) for name, kind in self.kinds.items()}
        features = pd.DataFrame(columns, copy=False)
        features.attrs[TYPING] = replace(self.typing, merged=typer.merged)
        if self.loss != LOG_LOSS:
            labels = read_targets(cells, typer, self.plan.target, self.loss)
        check_fixed(cells, features, self.plan.exposure, self.plan.offset, np.asarray(labels))
        weights: Any = read_weights(cells, typer, self.plan.weight)
        if weights is not None:
            weights = pd.Series(weights, name=self.plan.weight)
        return features, labels.dropna(), weights, read_groups(cells, typer, self.plan.group)

    def _follow(self, cells: Cells, typer: Typer, kind: Column) -> Any:
        name = kind.name
        if name in self.plan.set_aside:
            return np.full(len(cells.table), np.nan)
        is_declared = pa.types.is_dictionary(self.heading.table[name].type)
        if is_declared or name in self.plan.categorical:
            return typer.levels(name, cells.table[name], None if is_declared else kind.levels)
        values = typer.follow(name, cells.table[name], kind)
        if kind.holds == "booleans":  # A later file may hold them as 0 and 1, or as words.
            problem = (
                f"but earlier rows hold true and false. Mend it, or add --categorical {name!r}."
            )
            cells.require(name, values.isin(kind.levels) | values.isna(), problem)
            return pd.arrays.BooleanArray(np.asarray(values == "True"), values.isna())
        # A column that was empty so far is left for the survey of all rows to decide.
        return np.asarray(values, object) if kind.kind == "category" and not kind.levels else values
