"""A whole table for training, with each column's kind guessed from all its cells."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from upstartnet.errors import InputError, NoLabelsError
from upstartnet.files.cells import Cells
from upstartnet.files.gathering import gather
from upstartnet.files.labels import is_regression, label_words, refuse_gap_code, training_classes
from upstartnet.files.layout import UNNAMED
from upstartnet.files.names import matches
from upstartnet.files.options import ReadOptions
from upstartnet.files.roles import ROW_NAMES, Plan, Roles
from upstartnet.phrases import counted
from upstartnet.table.dialect import MARKER_WORDS, TYPING, Typing, marker_numbers
from upstartnet.table.numbers import Readings
from upstartnet.table.targets import LOG_LOSS, suits_exposure, suits_loss, suits_offset
from upstartnet.table.text import as_text, listed, note
from upstartnet.table.typer import Typer, counts_of


@dataclass(frozen=True)
class Table:
    """The rows that have a label."""

    features: pd.DataFrame
    labels: pd.Series
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None  # A code for each row.
    categorical: Sequence[str] = ()
    set_aside: dict[str, str] = field(default_factory=dict)  # Why each such column is left out.
    typing: Typing | None = None
    by: pd.Series | None = None
    names: Sequence[str] = ()  # All the file's columns.
    loss: str = LOG_LOSS
    weight: str | None = None  # The names of the columns with these roles.
    exposure: str | None = None
    offset: str | None = None
    against: pd.Series | None = None
    where: Callable[[int], str] = str  # A row's place in the file.

    @property
    def classes(self) -> list[Any]:
        """In order; a regression has none."""
        return sorted(self.labels.unique().tolist()) if self.loss == LOG_LOSS else []

    def __post_init__(self) -> None:
        if self.weights is not None and not self.weights.any():
            raise InputError("Every row's weight is 0. Give --weight a column with some above 0.")
        if self.exposure is not None:
            counted = slice(None) if self.weights is None else self.weights > 0
            if not self.features[self.exposure].to_numpy()[counted].any():
                raise InputError(f"The exposure {self.exposure!r} is 0 in every row that counts.")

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
    first, cells = gather(data, roles.looking_in(options), roles, on_progress)
    cells = cells.without_empty_end()
    plan, typer = Plan.of(cells, roles), first.typer(options)
    has_label, texts = labelled(cells, plan.target, typer, label_words(cells, plan, typer))
    cells = cells.keeping(has_label)
    typer = replace(typer, where=cells.where, separator=cells.separator)
    features = guess_features(cells, plan, typer)
    if (loss := guess_loss(cells, plan, typer, texts)) == LOG_LOSS:
        labels = as_labels(texts, training_classes(cells, plan, counts_of(texts)), plan.target)
    else:
        labels = read_targets(cells, typer, plan.target, loss, for_training=True)
    check_fixed(cells, features, plan.exposure, plan.offset, labels.to_numpy())
    return Table(
        features=pd.DataFrame(features, copy=False),
        labels=labels,
        weights=read_weights(cells, typer, plan.weight),
        groups=pd.factorize(read_groups(cells, typer, plan.group))[0] if plan.group else None,
        categorical=[name for name in plan.categorical if name in plan.features],
        set_aside=plan.set_aside,
        typing=typer.typing(),
        by=read_by(cells, typer, plan.by, features),
        names=cells.names,
        loss=loss,
        weight=plan.weight,
        exposure=plan.exposure,
        offset=plan.offset,
        against=read_against(cells, typer, plan.against, loss),
        where=cells.where,
    )


def guess_features(cells: Cells, plan: Plan, typer: Typer) -> dict[str, Any]:
    """The columns that a model is given."""
    if names := [name for name, reason in plan.set_aside.items() if reason == ROW_NAMES]:
        note(f"{cells.source}: left out {listed(names)}, which holds row names or an index.")
    cells.require_saved([plan.target, plan.weight, plan.group, *plan.features])
    columns, features = {}, set(plan.features)
    for name, column in zip(cells.names, cells.table.columns, strict=True):
        if name in (plan.exposure, plan.offset):
            columns[name] = typer.amounts(name, column)
        elif name in features:
            values = (typer.levels if name in plan.categorical else typer.guess)(name, column)
            if not (name.startswith(UNNAMED) and pd.isna(values).all()):
                columns[name] = values
        elif name != plan.target and not cells.named:  # It keeps its place, so places stay known.
            columns[name] = np.full(len(column), np.nan)
    if not features & columns.keys():
        raise InputError(
            f"{cells.source} has no column to learn from besides {plan.target!r}. "
            "If its cells were not told apart, give --separator."
        )
    return columns


def label_texts(cells: Cells, target: str, typer: Typer, classes: Sequence[str]) -> pd.Categorical:
    """Each row's target as typed. A marker that is a number is a gap in any spelling."""
    texts = typer.levels(target, cells.table[target], classes)
    if not (codes := marker_numbers(typer.rules.missing)):
        return texts
    numbers = Readings.of(pa.array(texts.categories, pa.string())).under(typer.mark.shown)
    return texts.remove_categories(texts.categories[np.isin(numbers, codes)])


def labelled(
    cells: Cells, target: str, typer: Typer, classes: Sequence[str]
) -> tuple[np.ndarray, pd.Categorical]:
    """Which rows have a target, and its text in those. The others are counted aloud."""
    texts = label_texts(cells, target, typer, classes)
    has_label = texts.notna()
    if not has_label.any():
        raise NoLabelsError(f"{cells.source} has no labels in column {target!r}.")
    if skipped := len(texts) - int(has_label.sum()):
        typed = as_text(cells.table[target].filter(~has_label)).unique().to_pylist()
        words = [word for word in typed if word in MARKER_WORDS]
        hint = words and f" If {words[0]!r} is a class, list the real markers with --missing."
        note(
            f"Skipped {counted(skipped, 'row')} with no label, "
            f"starting at {cells.where(int(np.argmin(has_label)))}.{hint or ''}"
        )
    return has_label, texts[has_label]


def guess_loss(cells: Cells, plan: Plan, typer: Typer, texts: pd.Categorical) -> str:
    if plan.loss or (name := plan.target) in plan.categorical:
        return plan.loss or LOG_LOSS
    return "auto" if is_regression(counts_of(texts), cells.table[name], name, typer) else LOG_LOSS


def read_targets(
    cells: Cells, typer: Typer, name: str, loss: str, for_training: bool = False
) -> pd.Series:
    targets = typer.amounts(name, cells.table[name])
    if for_training:
        refuse_gap_code(cells, name, targets, typer)
    cells.require(name, *suits_loss(targets, loss))
    return pd.Series(targets, name=name)


def as_labels(texts: pd.Categorical, classes: Mapping[str, Any], name: str) -> pd.Series:
    """Each row's class, in the plainest type that holds them all."""
    texts = texts.remove_unused_categories()
    labels = pd.Series([classes[text] for text in texts.categories], name=name, dtype=object)
    return labels.infer_objects().take(texts.codes).reset_index(drop=True)


def read_weights(cells: Cells, typer: Typer, name: str | None) -> np.ndarray | None:
    if name is None:
        return None
    weights = typer.amounts(name, cells.table[name])
    cells.require(name, weights >= 0, "but a weight must be a number from 0 up.")
    return weights


def check_fixed(
    cells: Cells, features: Any, exposure: str | None, offset: str | None, targets: Any = None
) -> None:
    """Refuse a row whose exposure or offset, as typed among the `features`, cannot be used.

    In a file with no names, that is left to the model.
    """
    spelled = matches(list(filter(None, [exposure, offset])), cells.names)
    if exposure in spelled:
        exposures = np.asarray(features[exposure], float)
        cells.require(spelled[exposure], *suits_exposure(exposures, targets))
    if offset in spelled:
        cells.require(spelled[offset], *suits_offset(np.asarray(features[offset], float)))


def read_against(cells: Cells, typer: Typer, name: str | None, loss: str) -> pd.Series | None:
    if name is not None and loss == LOG_LOSS:
        raise InputError("--against compares predicted numbers, and this target has classes.")
    return None if name is None else read_targets(cells, typer, name, "squared_error")


def read_by(cells: Cells, typer: Typer, name: str | None, typed: Any) -> pd.Series | None:
    """The column to break scores down by, as it is among the `typed` ones if it is there."""
    if name is None:
        return None
    values = typed[name] if name in typed else typer.guess(name, cells.table[name])
    return pd.Series(values, name=name)


def read_groups(cells: Cells, typer: Typer, name: str | None) -> pd.Categorical | None:
    if name is None:
        return None
    groups = typer.levels(name, cells.table[name])
    cells.require(name, groups.notna(), "but each row needs a group.")
    return groups
