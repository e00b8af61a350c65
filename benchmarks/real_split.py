"""The one split of a real table, its score, and the stored figures of the rivals."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

from upstartnet import UpstartClassifier, UpstartRegressor

TUNED = "lightgbm_tuned"


def tables_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.parquet"))


def split(path: Path) -> list:
    """X, X_test, y and y_test. Classes are codes, in the order of their text."""
    X = pd.read_parquet(path)
    if "class" not in X:
        y = X.pop("target").to_numpy(float)
        return train_test_split(X, y, test_size=0.25, random_state=0)
    y = np.unique(X.pop("class").astype(str), return_inverse=True)[1]
    return train_test_split(X, y, test_size=0.25, random_state=0, stratify=y)


def is_number(y: np.ndarray) -> bool:
    return y.dtype.kind == "f"


def upstart_for(y: np.ndarray, **options: Any) -> Any:
    return (UpstartRegressor if is_number(y) else UpstartClassifier)(n_jobs=1, **options)


def answers(model: Any, X: pd.DataFrame) -> np.ndarray:
    return model.predict(X) if is_regressor(model) else model.predict_proba(X)


def loss_of(y: np.ndarray, said: np.ndarray) -> float:
    if is_number(y):
        return root_mean_squared_error(y, said)
    said = said.clip(1e-7)
    return log_loss(y, said / said.sum(axis=1, keepdims=True), labels=range(said.shape[1]))


def stored(folder: Path) -> pd.DataFrame:
    """By model, then table."""
    return pd.read_csv(folder / "rivals.csv", index_col=["model", "table"]).sort_index()


def loss_ratios(losses: pd.Series, folder: Path) -> pd.Series:
    """Over tuned LightGBM's. Adding 0.01 keeps a nearly perfect table from deciding a mean."""
    tuned = stored(folder).loc[TUNED]
    allowance = 0.01 * tuned["auc"].notna()
    return (losses + allowance) / (tuned["loss"] + allowance)


def geometric_mean(ratios: pd.Series) -> float:
    return float(np.exp(np.log(ratios).mean()))
