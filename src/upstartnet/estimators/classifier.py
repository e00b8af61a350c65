"""The single Upstart network as a scikit-learn classifier."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import pandas as pd
from sklearn.utils import Tags

from upstartnet.estimators.base import BaseClassifier
from upstartnet.estimators.constraints import USUAL_SCALE
from upstartnet.estimators.single import SingleNetwork
from upstartnet.fitted import fitted_of
from upstartnet.training.options import Options


@dataclass(repr=False, eq=False)
class UpstartClassifier(SingleNetwork, BaseClassifier):
    """A sum of a few readable effects, with consultants for the rows where they mend its errors.

    It learns from a table as it is: numbers, text, dates and gaps, in a frame, an array or a
    sparse matrix.

    Parameters
    ----------
    unit : {"auto", "linear", "curved", "scorecard", "ltu", "sa"} or classifier, default="auto"
        How a node is trained. "curved" has a smooth curve for each number, a value for each level,
        and pairs. "linear" has only straight lines and levels. "auto" is "curved", unless nodes
        that test one column or one rule clearly do better on held-out rows. "scorecard", for two
        classes, is one node of banded columns with whole points. "ltu" and "sa" are the units of
        Fanguy and Kubat. Any scikit-learn classifier also serves, but such a network cannot be
        saved or exported.
    tolerance : float, default=0.005
        The share of the best loss on new rows that is given up for fewer effects. 0 gives the most
        accurate model.
    prune : bool, default=True
        Keep only the consultants that are expected to help on new rows.
    max_depth : int, default=None
        The depth at which growth stops; the root is at 0. None means 10, or 40 where "auto"
        chooses nodes that make one test.
    min_errors : float, default=0
        A class gets a consultant only if it is wrongly predicted for more than this weight of rows.
    max_nodes : int, default=None
        A budget of nodes, spent on the most useful consultants first.
    max_terms : int, default=None
        The most distinct terms that a node may weigh, over all of its classes. It allows no pairs.
    max_effects : int, default=None
        The most effects in the whole model, which keeps the most useful. A test counts as one.
    corrections : "auto" or int, default=0
        Small trees of tests that follow the readable network and mend its errors. "auto" keeps
        as many as help on held-out rows, which may be none. See `readable`.
    monotonic_cst : dict or list, default=None
        For a column, by name or position: 1 if raising it must never lower the probability of the
        positive class, -1 if that must never raise it, or 0. It holds for any row. A
        category may be monotone if it is ordered, or is yes and no.
    interaction_cst : "no_interactions", "pairwise" or list of lists, default=None
        The columns that may act together, those that route a row included. As in scikit-learn,
        the columns that no list names form one more list.
    special : dict or list, default=None
        Codes such as `{"pdays": [999]}` that get their own value, outside the column's order.
        A plain list applies to every column of numbers.
    positive : label, default=None
        The class that `monotonic_cst` and `scale` speak of; None means `classes_[1]`. A scorecard
        takes "bad" beside "good", and asks for it if the labels do not tell which is the risk.
    scale : tuple, default=(600, 50, 20)
        A scorecard gives 600 points at odds of 50 to 1 against that class, and 20 more for double.
    offset : str or int, default=None
        For two classes, a column of log-odds of `classes_[1]` that is added to the score as it is.
    categorical : list of str or int, default=None
        Columns to treat as levels, whatever they hold.
    class_weight : dict or "balanced", default=None
        A factor for the weight of each class's rows.
    random_state : int, RandomState or None, default=0
        Seeds the inner folds. The same seed gives the same model at any `n_jobs`.
    n_jobs : int, default=None
        Threads for fitting and prediction; None means 1, and -1 all cores.

    Attributes
    ----------
    classes_ : ndarray
        The labels, in the order of `predict_proba`'s columns.
    n_nodes_, depth_, n_weights_ : int
        The network's size; `n_weights_` counts non-zero weights, biases aside.
    settings_ : dict
        The `unit`, `loss` and `nodes` that were chosen, and what any corrections bought.
    pruning_path_ : DataFrame
        The `error` and `log_loss` to expect on new rows against `effects`, `nodes` and `weights`,
        from the smallest model to the most accurate. A network of effects also has the least
        `tolerance` that admits each size. Absent with `prune=False`, and for a scorecard.
    feature_importances_ : ndarray
        Each column's share of the influence on the scores.
    ignored_columns_ : dict
        The columns that were left out, with the reasons.
    n_features_in_, feature_names_in_
        The columns seen in `fit`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> UpstartClassifier().fit(X, y).predict(X[:2])
    array([0, 0])
    """

    unit: Any = "auto"
    _: KW_ONLY
    tolerance: float = Options.tolerance
    prune: bool = True
    max_depth: int | None = None
    min_errors: float = 0
    max_nodes: int | None = None
    max_terms: int | None = None
    max_effects: int | None = None
    corrections: int | str = 0
    monotonic_cst: Any = None
    interaction_cst: Any = None
    special: Any = None
    positive: Any = None
    scale: Any = USUAL_SCALE
    offset: str | int | None = None
    categorical: Any = None
    class_weight: Any = None
    random_state: Any = 0
    n_jobs: int | None = None

    def scorecard(self) -> pd.DataFrame:
        """With `unit="scorecard"`, the lines whose points add up to a row's total.

        The first is the base, and each other is a band of one column. The frame has `column`,
        `band`, `points`, the training `rows`, and the `rate` of the positive class among them.
        """
        from upstartnet.editing.card import scorecard_frame  # It imports the readers of files.

        return scorecard_frame(fitted_of(self, "listed as a scorecard"))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        needs_two = any(p is not None for p in (self.monotonic_cst, self.positive, self.offset))
        tags.classifier_tags.multi_class = not (needs_two or self.unit == "scorecard")
        return tags
