"""The methods by which a fitted estimator shows its reasons."""

from typing import Any

import pandas as pd

from upstartnet.errors import InputError
from upstartnet.explain.effects import effect_frame
from upstartnet.explain.explanation import Explanation
from upstartnet.explain.frames import contribution_frame, profile_frame, shap_explanation
from upstartnet.explain.weights import weight_frame
from upstartnet.fitted import fitted_of


class ReadableMixin:
    """Goes before `BaseEstimator`, whose notebook display it extends."""

    def explain(self, X: Any) -> Explanation:
        """For each row: its path, what each node said, and each column's contribution."""
        return Explanation(fitted_of(self, "explained"), X)

    def contributions(self, X: Any, towards: Any = None) -> pd.DataFrame:
        """How far each column pushes each row towards one class.

        The frame has a line for each row, a column for each input column, and last `base`
        (`base_` if a column has that name), which depends only on the row's path. Positive always
        means towards that class. A line sums exactly to:

        - for nodes of effects, and with corrections: the log-odds of the class if there are
          two, and else its score less the mean of all the classes' scores;
        - for tests, rules, `sa`, `ltu` and a committee: its probability less the classes' mean;
        - for a regression: the prediction, or its logarithm under a log link.

        Parameters
        ----------
        X : table
            Rows, as for `predict`.
        towards : label, default=None
            One of `classes_`; of two, by default the model's `positive`, or else the second.
            A regression takes none.
        """
        return contribution_frame(fitted_of(self, "explained"), X, towards)

    def to_shap(self, X: Any, towards: Any = None) -> Any:
        """`contributions` as a `shap.Explanation`, for SHAP's own plots. It needs `shap`."""
        return shap_explanation(fitted_of(self, "explained"), X, towards)

    def profile(self, column: str | int, X: Any = None) -> pd.DataFrame:
        """The whole model's mean probability over real rows, with `column` set to each band.

        The frame has `band` (a level, a value or a gap), `class`, `chance`, and the `rows` at or
        nearest to the band. A regression has `prediction` in place of `class` and `chance`.
        It warns if the column is so tied to another that such rows are unreal.

        Parameters
        ----------
        column : str or int
            A name, or a position from 0.
        X : table, default=None
            The rows to average over. Without them, it is what the fit measured on its own
            rows, for up to 100 levels. A file of format 1 needs `X`.
        """
        return profile_frame(fitted_of(self, "profiled"), column, X)

    def effects(self) -> pd.DataFrame:
        """One line for each effect, the most important first; a test or rule counts as one.

        The columns are `node`, `effect`, `columns` (a tuple of names), `kind`, `importance`
        (these sum to 1) and `weights` (how many it has). A committee adds `network`.
        Corrections are not listed.
        """
        return effect_frame(fitted_of(self, "listed by effect"))

    def weights(self, bias: bool = False) -> pd.DataFrame:
        """The non-zero weights, with columns `node`, `class`, `term` and `weight`.

        Terms are in the table's own names and units. With `bias`, each node also has a term
        "bias" for each class that it scores, and the terms then add up to its scores. Of two
        classes, a node of effects scores only the second. A committee, or a model with
        corrections, adds `network`; a regression has no `class`.
        """
        return weight_frame(fitted_of(self, "listed by weight"), bias)

    def _repr_mimebundle_(self, **settings: Any) -> dict[str, str]:
        bundle = super()._repr_mimebundle_(**settings)  # type: ignore[misc]
        if "text/html" in bundle:
            bundle["text/html"] += self._network_html()
        return bundle

    def _repr_html_inner(self) -> str:
        return super()._repr_html_inner() + self._network_html()  # type: ignore[misc]

    def _network_html(self) -> str:
        from upstartnet.report.notebook import notebook_html

        if not hasattr(self, "_fitted"):
            return ""
        try:
            return notebook_html(fitted_of(self, "drawn"))
        except InputError:  # Wrapped classifiers have no terms to draw.
            return ""
