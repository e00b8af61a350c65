"""One small adapter for each model that the benchmarks compare. All run on one thread."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from upstartnet import UpstartClassifier, UpstartForestClassifier

# Nodes and weights. A tree has a node a split, and a weight a split or leaf.
Size = tuple[int, int]


@dataclass(frozen=True)
class Contender:
    """An unfitted model, and how to measure a fitted one."""

    model: Any
    size: Callable[[Any], Size]
    one_hot: bool = True

    def columns(self, X: pd.DataFrame) -> pd.DataFrame | np.ndarray:
        """The table as this model takes it: a gap stays a gap, and text may become 0/1 columns."""
        return pd.get_dummies(X).to_numpy(float) if self.one_hot else X


def _trees(leaves: list[int]) -> Size:
    return sum(leaves) - len(leaves), 2 * sum(leaves) - len(leaves)


def _lightgbm_size(model: LGBMClassifier) -> Size:
    return _trees([tree["num_leaves"] for tree in model.booster_.dump_model()["tree_info"]])


def _xgboost_size(model: XGBClassifier) -> Size:
    return _trees([tree.count("leaf=") for tree in model.get_booster().get_dump()])


def _ensemble_size(model: Any) -> Size:
    return _trees([tree.get_n_leaves() for tree in model.estimators_])


def _ours(model: Any) -> Contender:
    return Contender(model, lambda fitted: (fitted.n_nodes_, fitted.n_weights_), one_hot=False)


OURS = {
    "Upstart": _ours(UpstartClassifier()),
    "Root alone": _ours(UpstartClassifier(max_depth=0)),
    "max_terms=8": _ours(UpstartClassifier(max_terms=8)),
    "max_terms=8, root alone": _ours(UpstartClassifier(max_terms=8, max_depth=0)),
    "linear": _ours(UpstartClassifier("linear")),
    "linear, root alone": _ours(UpstartClassifier("linear", max_depth=0)),
    "ltu": _ours(UpstartClassifier("ltu")),
    "ltu, unpruned": _ours(UpstartClassifier("ltu", prune=False)),
    "Committee": _ours(UpstartForestClassifier()),
}
RIVALS = {
    "LightGBM": Contender(LGBMClassifier(n_jobs=1, random_state=0, verbose=-1), _lightgbm_size),
    "XGBoost": Contender(XGBClassifier(n_jobs=1, random_state=0), _xgboost_size),
    "Random forest": Contender(RandomForestClassifier(random_state=0), _ensemble_size),
    "AdaBoost": Contender(AdaBoostClassifier(random_state=0), _ensemble_size),
    "CART": Contender(
        DecisionTreeClassifier(random_state=0), lambda tree: _trees([tree.get_n_leaves()])
    ),
    "Logistic": Contender(
        make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        lambda pipeline: (1, np.count_nonzero(pipeline[-1].coef_)),
    ),
}
CONTENDERS = OURS | RIVALS
