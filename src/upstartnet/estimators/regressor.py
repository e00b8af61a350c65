"""The single Upstart network as a scikit-learn regressor."""

from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from upstartnet.errors import InputError
from upstartnet.estimators import parameters
from upstartnet.estimators.single import SingleNetwork
from upstartnet.fitted import REGRESSION_LOSSES
from upstartnet.training.fit import EFFECT_UNITS
from upstartnet.training.options import Options


@dataclass(repr=False, eq=False)
class UpstartRegressor(RegressorMixin, SingleNetwork):
    """A sum of a few readable effects, with consultants for the rows where they mend its errors.

    It predicts a number, from the same tables as `UpstartClassifier`. A prediction stays within
    the range of the training targets, unless the unit is "linear" or there is an offset.

    Parameters
    ----------
    loss : {"auto", "squared_error", "poisson", "gamma", "tweedie"}, default="auto"
        The last three have a log link, so effects are factors and predictions are positive.
        "poisson" suits counts, "gamma" targets above 0 whose errors grow with them, and "tweedie"
        amounts that are mostly 0. "auto" takes a log link where no target is negative and that
        predicts better; `settings_["loss"]` has the choice. With an exposure it means
        "poisson", and with only an offset "squared_error".
    power : float, default=1.5
        For "tweedie": the variance grows as the mean to this power, between 1 and 2.
    exposure : str or int, default=None
        A column, such as years on cover, by which the predicted rate is multiplied. The target is
        the count or amount itself.
    offset : str or int, default=None
        A column that is added to the score as it is: under a log link, a logarithm.
    unit : {"auto", "linear", "curved"}, default="auto"
        "linear" allows only straight lines and levels. "auto" means "curved".
    tolerance, prune, max_depth, max_nodes, max_terms, max_effects, interaction_cst, special
        As in `UpstartClassifier`.
    corrections : "auto" or int, default=0
        Small trees of tests that follow the readable network and mend its errors.
    monotonic_cst : dict or list, default=None
        1 where more of a column must never lower the prediction, and -1 where never raise it.
    categorical, random_state, n_jobs
        As in `UpstartClassifier`.

    Attributes
    ----------
    pruning_path_ : DataFrame
        Its `error` is the mean absolute one, and `log_loss` the mean deviance.
    n_nodes_, depth_, n_weights_, settings_, feature_importances_, ignored_columns_
        As in `UpstartClassifier`, like `n_features_in_` and `feature_names_in_`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> UpstartRegressor().fit(X, y).predict_interval(X[:3], coverage=0.8).shape
    (3, 2)
    """

    loss: str = "auto"
    _: KW_ONLY
    power: float = Options.power
    exposure: str | int | None = None
    offset: str | int | None = None
    unit: str = "auto"
    tolerance: float = Options.tolerance
    prune: bool = True
    max_depth: int | None = None
    max_nodes: int | None = None
    max_terms: int | None = None
    max_effects: int | None = None
    corrections: int | str = 0
    monotonic_cst: Any = None
    interaction_cst: Any = None
    special: Any = None
    categorical: Any = None
    random_state: Any = 0
    n_jobs: int | None = None

    def _options(self) -> Options:
        parameters.choice("A regression's unit", self.unit, EFFECT_UNITS)
        loss = parameters.choice("loss", self.loss, ("auto", *REGRESSION_LOSSES))
        if not isinstance(self.power, Real) or not 1 < float(self.power) < 2:
            raise InputError(
                f"power must lie between 1 and 2, not {self.power!r}. For 1 use the loss poisson, "
                "and for 2 gamma."
            )
        has_exposure = self.exposure is not None
        if has_exposure and loss == "squared_error":
            raise InputError(
                "An exposure multiplies a rate, which needs a log link. Use the loss poisson, "
                "tweedie or gamma."
            )
        if loss == "auto" and (has_exposure or self.offset is not None):
            # An offset is on one scale, so the link cannot be left open.
            loss = "poisson" if has_exposure else "squared_error"
        power = float(self.power)
        return replace(super()._options(), loss=loss, power=power, has_exposure=has_exposure)

    def predict(self, X: Any) -> np.ndarray:
        """The expected target of each row: with an exposure, its rate times that."""
        return self._answers(X, self._record().predictions)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """A lower and an upper bound for each row's target, with shape `(rows, 2)`.

        They hold for the share `coverage` of rows like those of training. They come from errors
        on held-out rows, and are wider where those were larger.
        """
        fitted = self._record()
        if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
            raise InputError(
                f"An interval's coverage must be between 0 and 1, such as 0.9, not {coverage!r}."
            )
        if fitted.spread is None and fitted.edits and not fitted.edits[-1].n_rows:
            raise InputError("This model has no intervals: it was edited without data. Give some.")
        if (spread := fitted.spread) is None:
            raise InputError(
                "This model has no intervals: its table had too few different rows, or groups, "
                "to hold any out. Fit it on 10 rows or more."
            )

        def bounds(matrix: np.ndarray) -> np.ndarray:
            rates = fitted.answers(matrix)[:, 0]
            return spread.bounds(matrix, rates, float(coverage), fitted.has_log_link)

        return self._answers(X, bounds)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss not in ("auto", "squared_error")
        return tags
