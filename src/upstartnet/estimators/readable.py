"""The methods by which a fitted estimator shows its reasons."""

from typing import TYPE_CHECKING, Any

from upstartnet.errors import InputError
from upstartnet.fitted import fitted_of

if TYPE_CHECKING:
    import pandas as pd

    from upstartnet.explain.explanation import Explanation


class ReadableMixin:
    """Goes before `BaseEstimator`, whose notebook display it extends."""

    def explain(self, X: Any) -> "Explanation":
        """For each row: its path, what each node said, and each column's contribution."""
        from upstartnet.explain.explanation import Explanation

        return Explanation(fitted_of(self, "explained"), X)

    def weights(self) -> "pd.DataFrame":
        """The non-zero weights, with columns `node`, `class`, `term` and `weight`.

        Terms are in the table's own names and units. A committee adds a column `network`.
        """
        from upstartnet.explain.weights import weight_frame

        return weight_frame(fitted_of(self, "listed by weight"))

    def _repr_mimebundle_(self, **settings: Any) -> dict[str, str]:
        bundle = super()._repr_mimebundle_(**settings)  # type: ignore[misc]
        if "text/html" in bundle:
            bundle["text/html"] += self._network_html()
        return bundle

    def _repr_html_inner(self) -> str:
        return super()._repr_html_inner() + self._network_html()  # type: ignore[misc]

    def _network_html(self) -> str:
        from upstartnet.explain.svg import notebook_html

        if not hasattr(self, "_fitted"):
            return ""
        try:
            return notebook_html(fitted_of(self, "drawn"))
        except InputError:  # Wrapped classifiers have no terms to draw.
            return ""
