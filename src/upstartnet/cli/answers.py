"""The columns that `predict` writes."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from upstartnet.cli.console import say
from upstartnet.cli.options import Asked
from upstartnet.errors import InputError
from upstartnet.explain.names import role_of
from upstartnet.explain.profiles import weighed_columns
from upstartnet.explain.reasons import reasons
from upstartnet.explain.units import scale_of
from upstartnet.files.cells import Cells
from upstartnet.files.labels import find_class
from upstartnet.files.names import find_columns
from upstartnet.files.reading import check_fixed
from upstartnet.files.writing import labels_column
from upstartnet.phrases import counted
from upstartnet.table.sources import as_table
from upstartnet.table.text import as_text, is_text

_MOST_NAMED = 20


class Answers:
    def __init__(self, model: Any, asked: Asked) -> None:
        self.model, self.asked, self.fitted = model, asked, model._record()
        self.classes, self.towards = self.fitted.classes.tolist(), None
        self._check()
        if asked.positive is not None:
            self.towards = find_class(asked.positive, self.classes, "--positive")
        self.scale = scale_of(self.fitted) if asked.points else self.fitted.scale
        self.cut = None
        if asked.threshold is not None or asked.min_points is not None:
            from upstartnet.export.plan import plan_of  # The same cut-off as an export's.

            is_named = asked.threshold is not None and self.towards is not None
            label = self.classes[self.towards or 0] if is_named else None
            self.cut = plan_of(self.fitted, asked.threshold, label, asked.min_points).cut
        if self.cut:
            say(f"Answering {self.cut.rule(self.classes)}.")
        self._ranged = [
            index
            for index in sorted(weighed_columns(self.fitted))
            if self.fitted.schema.columns[index].kind != "category"
            and not role_of(self.fitted, index)
        ]
        self._rows_beyond: Counter[str] = Counter()

    def _check(self) -> None:
        asked, has_cut = self.asked, self.asked.threshold is not None
        if self.fitted.is_regression and (asked.probabilities or has_cut or asked.positive):
            raise InputError(
                "--probabilities, --threshold and --positive are for classes, and this model "
                "predicts a number. For its uncertainty, add --interval 0.9."
            )
        if asked.interval is not None and not self.fitted.is_regression:
            raise InputError("--interval is for a regression. For classes, add --probabilities.")
        if asked.positive is not None and not has_cut and not asked.reasons:
            raise InputError("--positive names the class for --threshold or --reasons. Add one.")
        if asked.rate and self.fitted.exposure is None:
            raise InputError("--rate is for a model that was fitted with --exposure.")

    def columns(self, features: Any, cells: Cells) -> dict[str, Any]:
        """For a batch of `features`, and the `cells` that they were read from."""
        fitted, kept = self.fitted, {}
        if self.asked.rate:
            features = features.assign(**{str(fitted.fixed_names[0]): 1.0})
        check_fixed(cells, features, *fitted.fixed_names)
        said, columns = (self._numbers if fitted.is_regression else self._labels)(features)
        self._count_beyond(features)
        if count := self.asked.reasons:
            towards = said if self.towards is None else self.towards
            for rank, texts in enumerate(reasons(fitted, features, count, towards), 1):
                columns[f"reason_{rank}"] = pa.array(texts, pa.string())
        for name in find_columns(self.asked.keep or (), cells.names, cells.source, "--keep"):
            if name in columns:
                raise InputError(f"--keep {name}: the output has a column of that name. Rename it.")
            copied = cells.table[name]
            kept[name] = as_text(copied) if is_text(copied) else copied
        return kept | columns

    def _count_beyond(self, features: Any) -> None:
        schema = self.fitted.schema
        matrix = schema.encode_table(as_table(features), warn=False)
        for index in self._ranged:
            column, cells = schema.columns[index], matrix[:, index]
            is_beyond = (cells < column.low) | (cells > column.high)
            self._rows_beyond[column.name] += int(is_beyond.sum())

    def range_note(self, n_rows: int) -> str:
        """Which of the columns in use have been beyond their training range; empty if none."""
        beyond = (+self._rows_beyond).most_common()
        if not beyond:
            return ""
        told = [f"{name} in {counted(count, 'row')}" for name, count in beyond[:_MOST_NAMED]]
        if len(beyond) > _MOST_NAMED:
            told.append(f"and {counted(len(beyond) - _MOST_NAMED, 'more column')}")
        return f"Beyond the training range, of {counted(n_rows, 'row')}: {', '.join(told)}."

    def _numbers(self, features: Any) -> tuple[Any, dict[str, Any]]:
        columns = {"prediction": self.model.predict(features)}
        if (coverage := self.asked.interval) is not None:
            columns["lower"], columns["upper"] = self.model.predict_interval(features, coverage).T
        return 1, columns

    def _labels(self, features: Any) -> tuple[Any, dict[str, Any]]:
        shares = self.model.predict_proba(features)
        said = shares.argmax(axis=1)
        if self.scale and (self.asked.points or self.cut):
            points = self.scale.points(self.fitted.scores(self.fitted.schema.encode(features)))
        if cut := self.cut:
            measures = points if cut.in_points else shares[:, cut.label]
            said = np.where(measures >= cut.threshold, cut.label, 1 - cut.label)
        columns = {"prediction": pa.DictionaryArray.from_arrays(said, labels_column(self.classes))}
        if self.asked.probabilities:
            columns |= {f"probability_{c}": shares[:, k] for k, c in enumerate(self.classes)}
        if self.asked.points:
            columns["points"] = points
        return said, columns
