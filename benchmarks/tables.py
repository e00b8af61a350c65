"""The tables, their splits, the rivals' stored scores, and fits that the sections share."""

import hashlib
import runpy
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from joblib import Memory
from scipy.stats import gmean
from sklearn.base import is_regressor
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

import upstartnet
from benchmarks.pages import ROOT, Data
from upstartnet.training import config

KINDS = TWO_CLASSES, MORE_CLASSES, NUMBERS = "Two classes", "More classes", "Numbers"
ALL_CLASSES = "All classes"
TUNED = "lightgbm_tuned"
LOSS_ALLOWANCE = 0.01  # Keeps a nearly perfect table from deciding a mean of ratios.


class Split(NamedTuple):
    X: Any
    X_test: Any
    y: np.ndarray
    y_test: np.ndarray

    @property
    def kind(self) -> str:
        if self.y.dtype.kind == "f":
            return NUMBERS
        return TWO_CLASSES if self.y.max() == 1 else MORE_CLASSES

    def upstart(self, **options: Any) -> Any:
        if self.kind == NUMBERS:
            return upstartnet.UpstartRegressor(**options)
        return upstartnet.UpstartClassifier(**options)

    def loss(self, model: Any) -> float:
        """On the test rows, as the stored losses were measured."""
        if self.kind == NUMBERS:
            return root_mean_squared_error(self.y_test, model.predict(self.X_test))
        chances = model.predict_proba(self.X_test).clip(1e-7)
        chances /= chances.sum(axis=1, keepdims=True)
        return log_loss(self.y_test, chances, labels=range(chances.shape[1]))


def split(path: Path) -> Split:
    """The one split of a real table. Classes are codes, in the order of their text."""
    X = pd.read_parquet(path)
    if "class" not in X:
        y = X.pop("target").to_numpy(float)
        return Split(*train_test_split(X, y, test_size=0.25, random_state=0))
    y = np.unique(X.pop("class").astype(str), return_inverse=True)[1]
    return Split(*train_test_split(X, y, test_size=0.25, random_state=0, stratify=y))


def generated(n_rows: int, n_columns: int, **shape: int) -> Split:
    """The last fifth is to test."""
    X, y = make_classification(n_rows, n_columns, random_state=0, **shape)
    cut = n_rows * 4 // 5
    return Split(X[:cut], X[cut:], y[:cut], y[cut:])


def speed_table(shrink: int) -> Split:
    return generated(1_000_000 // shrink, 28, n_informative=14, n_clusters_per_class=4)


def read_csv(path: Path) -> tuple[pd.DataFrame, pd.Series]:
    X = pd.read_csv(path, dtype={"class": str}, na_values="?")
    return X, X.pop("class")


def answers(model: Any, X: Any) -> np.ndarray:
    return model.predict(X) if is_regressor(model) else model.predict_proba(X)


def rivals(path: Path) -> pd.DataFrame:
    """The stored scores on this table, by model."""
    stored = pd.read_csv(path.with_name("rivals.csv"), index_col="model")
    return stored[stored["table"] == path.stem]


def loss_ratio(loss: float, path: Path) -> float:
    allowance = 0 if path.parent.name == "regression" else LOSS_ALLOWANCE
    return (loss + allowance) / (rivals(path).loc[TUNED, "loss"] + allowance)


@cache
def _memory() -> Memory:
    """A new folder for each state of the source, so that no stale fit is ever read."""
    digest = hashlib.sha256(Path(__file__).read_bytes())
    for path in sorted(Path(upstartnet.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return Memory(ROOT / "build" / "benchmarks" / digest.hexdigest()[:16], verbose=0)


def fit_with(settings: dict[str, Any], rows: Split, weights: np.ndarray | None = None) -> Any:
    """Settings in capitals replace numbers of `config`, and the others are the estimator's."""
    numbers = {name: value for name, value in settings.items() if name.isupper()}
    options = {name: value for name, value in settings.items() if name not in numbers}
    if unknown := numbers.keys() - vars(config).keys():
        raise SystemExit(f"training/config.py has no {unknown.pop()}.")
    with patch.dict(vars(config), numbers):
        return rows.upstart(**options).fit(rows.X, rows.y, sample_weight=weights)


def _fit(path: Path, settings: dict[str, Any]) -> Any:
    return fit_with(settings, split(path))


def fitted(path: Path, **settings: Any) -> Any:
    return _memory().cache(_fit)(path, {"random_state": 0} | settings)


def results(paths: Iterable[Path], **settings: Any) -> pd.DataFrame:
    """A line for each real table, under its path."""
    lines = {}
    for path in paths:
        rows, model = split(path), fitted(path, **settings)
        lines[path] = {
            "table": f"`{path.stem}`",
            "kind": rows.kind,
            "columns": rows.X.shape[1],
            "ratio": loss_ratio(rows.loss(model), path),
            "effects": len(model.effects()),
            "weights": model.n_weights_,
            "nodes": model.n_nodes_,
            "has_log_link": model.settings_["loss"] == "poisson",
            "corrections": model.settings_.get("corrections", 0),
        }
    return pd.DataFrame.from_dict(lines, orient="index")


def real_results(data: Data, **settings: Any) -> pd.DataFrame:
    return results(data.paths("real", "regression"), **settings)


def by_kind(lines: pd.DataFrame) -> dict[str, pd.DataFrame]:
    groups = {
        TWO_CLASSES: lines["kind"] == TWO_CLASSES,
        MORE_CLASSES: lines["kind"] == MORE_CLASSES,
        ALL_CLASSES: lines["kind"] != NUMBERS,
        NUMBERS: lines["kind"] == NUMBERS,
    }
    return {kind: lines[is_in] for kind, is_in in groups.items() if is_in.any()}


def summary(lines: pd.DataFrame) -> dict[str, str]:
    return {
        "Median effects": f"{lines['effects'].median():g}",
        "Median loss ratio": f"{lines['ratio'].median():.3f}",
        "Mean loss ratio": f"{gmean(lines['ratio']):.3f}",
    }


def awkward_tables(data: Data) -> dict[str, Callable]:
    """Each takes a seed, and gives X, y and weights."""
    makers = runpy.run_path(str(data.folder / "awkward.py"))["KINDS"]
    return {name: make for name, make in makers.items() if data.takes(name)}


def awkward_loss(make: Callable, seeds: Iterable[int], **settings: Any) -> float:
    """The mean log loss of the second half of the rows, unweighted."""
    losses = []
    for X, y, weights in map(make, seeds):
        half = len(y) // 2
        rows = Split(X[:half], X[half:], y[:half], y[half:])
        model = fit_with(settings, rows, None if weights is None else weights[:half])
        losses.append(rows.loss(model))
    return float(np.mean(losses))
