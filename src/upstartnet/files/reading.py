"""A whole table for training, with each column's kind guessed from all its cells."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from upstartnet.errors import InputError
from upstartnet.files.cells import Cells, marks, note
from upstartnet.files.gathering import gather
from upstartnet.files.kinds import Typist, as_series
from upstartnet.files.labels import training_labels
from upstartnet.files.layout import UNNAMED
from upstartnet.files.names import find_column, find_columns, listed
from upstartnet.files.options import ReadOptions
from upstartnet.files.spellings import unified
from upstartnet.table.dialect import TYPING, Typing


@dataclass(frozen=True)
class Roles:
    """Columns as the user named them, by what they are for."""

    target: str | None = None
    weight: str | None = None
    group: str | None = None
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()


@dataclass(frozen=True)
class Table:
    """The rows that have a label."""

    features: pd.DataFrame
    labels: pd.Series
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None  # A code for each row.
    categorical: Sequence[str] = ()
    set_aside: dict[str, str] = field(default_factory=dict)  # Each such column's flag.
    typing: Typing | None = None

    def features_as_typed(self) -> pd.DataFrame:
        """`features` with a note of how they were typed, which a model fitted on them keeps."""
        features = self.features.copy(deep=False)
        features.attrs[TYPING] = self.typing
        return features


def read_training_table(
    data: str,
    options: ReadOptions,
    roles: Roles,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Table:
    """Read all of DATA, or say early that it will not fit in memory."""

    def text_columns(first: Cells) -> list[str | None]:
        first = first.without_empty_end()
        target = target_of(first, roles.target)  # A mistyped name does not wait for a long read.
        if first.sparse:  # More columns are to come.
            return []
        weight, group, ignored, categorical = columns_of(first, roles, target)
        return [target, weight, group, *ignored, *categorical]

    cells = gather(data, options, text_columns, on_progress).without_empty_end()
    target = target_of(cells, roles.target)
    weight, group, ignored, categorical = columns_of(cells, roles, target)
    has_label, labels = labelled(cells, target, options)
    cells = cells.keeping(has_label)
    typist = Typist(cells, options)
    flags = dict.fromkeys(ignored, "--ignore") | {group: "--group", weight: "--weight"}
    set_aside = {name: flag for name, flag in flags.items() if name is not None}
    columns = {}
    for name in cells.names:
        if name in set_aside and not cells.named:  # It keeps its place, so that places stay known.
            columns[name] = pd.Series(np.full(len(labels), np.nan))
        elif name != target and name not in set_aside:
            column = as_series(typist.text(name)) if name in categorical else typist.guess(name)
            if not (name.startswith(UNNAMED) and column.isna().all()):
                columns[name] = column
    if not columns.keys() - set_aside.keys():
        raise InputError(
            f"{cells.source} has no column to learn from besides {target!r}. "
            "If its cells were not told apart, give --separator."
        )
    labels = labels if target in categorical else unified(labels, target)
    is_boolean = pa.types.is_boolean(cells.table[target].type)
    classes = training_labels(labels, target)
    return Table(
        features=pd.DataFrame(columns, copy=False),
        labels=pd.Series(classes == "true" if is_boolean else classes, name=target),
        weights=None if weight is None else read_weights(cells, typist, weight),
        groups=None if group is None else _read_groups(cells, typist, group),
        categorical=[name for name in categorical if name in columns.keys() - set_aside.keys()],
        set_aside=set_aside,
        typing=typist.typing(),
    )


def target_of(cells: Cells, asked: str | None) -> str:
    if asked is not None:
        return find_column(asked, cells.names, cells.source, "--target")
    if cells.target is None:
        raise InputError(
            f"Name the column of labels with --target. {cells.source} has {listed(cells.names)}."
        )
    return cells.target


def columns_of(
    cells: Cells, roles: Roles, target: str
) -> tuple[str | None, str | None, list[str], list[str]]:
    """The weight, group, ignored and categorical columns."""
    place = cells.names, cells.source
    weight = None if roles.weight is None else find_column(roles.weight, *place, "--weight")
    group = None if roles.group is None else find_column(roles.group, *place, "--group")
    ignored = find_columns(roles.ignore, *place, "--ignore")
    for flag, names in (("--weight", [weight]), ("--group", [group]), ("--ignore", ignored)):
        if target in names:
            raise InputError(f"{target!r} is the target, so it cannot be given to {flag}.")
    return weight, group, ignored, find_columns(roles.categorical, *place, "--categorical")


def labelled(
    cells: Cells, target: str, options: ReadOptions, classes: Sequence[str] = ()
) -> tuple[np.ndarray, pa.ChunkedArray]:
    """Which rows have a label, and those labels as text. The others are counted aloud."""
    typist = Typist(cells, options)
    is_declared = pa.types.is_dictionary(cells.table[target].type)
    text = typist.declared_levels(target) if is_declared else typist.text(target, classes)
    has_label = marks(text.is_valid())
    if not has_label.any():
        raise InputError(f"{cells.source} has no labels in column {target!r}.")
    if text.null_count:
        typed = cells.table[target].filter(~has_label).cast(pa.string()).unique().drop_null()
        words = [
            word for word in pc.utf8_trim_whitespace(typed).to_pylist() if word not in ("", "?")
        ]
        hint = (
            f" If {words[0]!r} is a class, list the real markers with --missing." if words else ""
        )
        note(
            f"Skipped {text.null_count:,} row{'s' * (text.null_count != 1)} with no label, "
            f"starting at {cells.where(int(np.argmin(has_label)))}.{hint}"
        )
    return has_label, text.drop_null()


def read_weights(cells: Cells, typist: Typist, name: str) -> np.ndarray:
    weights = typist.numbers(name)
    if not (valid := weights >= 0).all():
        raise cells.fault(name, ~valid, "but a weight must be a number from 0 up.")
    if not weights.any():
        raise InputError(f"{cells.source}: every weight in column {name!r} is 0.")
    return weights


def _read_groups(cells: Cells, typist: Typist, name: str) -> np.ndarray:
    text = typist.text(name)
    if text.null_count:
        raise cells.fault(name, marks(text.is_null()), "but each row needs a group.")
    return pc.index_in(text, text.unique()).to_numpy()
