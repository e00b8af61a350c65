"""Constraints hold for the whole model on any row, even where the table says otherwise."""

from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from upstartnet import UpstartClassifier, UpstartRegressor

NAMES = ["wave", "code", "day", "twin", "free", "flag", "level"]
CODE = 999.0


def tangled(rng, n_rows):
    """A table that tempts every kind of effect, and consultants, to turn back."""
    wave, free = rng.normal(size=(2, n_rows))
    code = rng.choice([*range(12), CODE, -7], n_rows)
    day, flag, level = rng.uniform(1.6e9, 1.7e9, n_rows), *rng.integers(0, [[2], [4]], (2, n_rows))
    twin = wave + rng.normal(0, 0.3, n_rows)
    score = np.where(flag, 2 * wave + np.sin(3 * wave), -wave * free) + 3 * (twin - wave)
    score += np.where(code == CODE, -2, code % 3 + code / 6) + (day // 86_400 % 7 < 2) - 2
    score += np.where(level == 1, 2 * free * (1 - 2 * flag), (day - 1.65e9) / 4e7)
    matrix = np.column_stack([wave, code, day, twin, free, flag, level])
    matrix[:, :2][rng.random((n_rows, 2)) < 0.05] = np.nan
    return matrix, score + rng.logistic(size=n_rows) / 2


def framed(matrix):
    frame = pd.DataFrame(matrix, columns=NAMES)
    days = matrix[:, 2].clip(-4e9, 4e9)
    return frame.assign(day=pd.to_datetime(days, unit="s"), level=frame["level"].astype(str))


def strangers(rng, matrix, n_rows):
    """Rows that were never seen: cells of different rows, some of them extreme or missing."""
    rows = np.column_stack([rng.choice(column, n_rows) for column in matrix.T])
    odd = rng.random(rows.shape) < 0.1
    rows[odd] = rng.choice([np.nan, -1e6, 1e6, 0, 0.5], odd.sum())
    return rows


def scores_of(model, matrix):
    fitted = model._fitted
    return fitted.scores(fitted.schema.encode(framed(matrix)))[:, 0]


SETTINGS = [
    {},
    {"prune": False, "max_depth": 2},
    {"unit": "linear", "prune": False, "max_depth": 2},
    {"unit": "curved", "max_effects": 5, "class_weight": "balanced"},
    {"unit": "scorecard"},
    {"loss": "squared_error"},
    {"loss": "poisson", "prune": False, "max_depth": 2},
]


@pytest.mark.parametrize("seed", range(2 * len(SETTINGS)))
def test_raising_a_monotone_column_never_moves_the_answer_the_other_way(seed):
    rng, settings = np.random.default_rng(seed), SETTINGS[seed % len(SETTINGS)]
    matrix, score = tangled(rng, 3000)
    signs = {name: int(rng.choice([1, 1, -1])) for name in rng.choice(NAMES[:6], 3, replace=False)}
    settings, positive = settings | {"monotonic_cst": signs, "special": {"code": [CODE]}}, seed % 2
    if is_regression := "loss" in settings:
        model = UpstartRegressor(**settings).fit(framed(matrix), score.clip(0))
    else:
        model = UpstartClassifier(positive=positive, **settings)
        model.fit(framed(matrix), (score > 0) == positive)
    assert model.n_nodes_ > 1 or settings.get("prune", True)
    for name, sign in signs.items():
        seen = matrix[:, column := NAMES.index(name)]
        ladder = np.concatenate(
            [rng.choice(seen, 60), np.linspace(*np.nanquantile(seen, [0, 1]), 60)]
        )
        ladder = np.unique([*ladder, *ladder + 0.5, -1e300, 1e300])
        ladder = ladder[~np.isnan(ladder) & (ladder != CODE)]
        rows = strangers(rng, matrix, 100).repeat(len(ladder), axis=0)
        rows[:, column] = np.tile(ladder, 100)
        X = framed(rows)
        answers = model.predict(X) if is_regression else model.predict_proba(X)[:, positive]
        rounding = 1e-13 * np.abs(answers).max()
        assert (sign * np.diff(answers.reshape(100, -1)) >= -rounding).all()


@pytest.mark.parametrize("settings", SETTINGS[:2])
@pytest.mark.parametrize(
    "allowed", ["no_interactions", "pairwise", [["wave", "flag"], ["free", "flag", "level"]]]
)
def test_columns_that_may_not_act_together_add_up(settings, allowed):
    rng = np.random.default_rng(0)
    matrix, score = tangled(rng, 3000)
    model = UpstartClassifier(interaction_cst=allowed, **settings).fit(framed(matrix), score > 0)
    first, second = strangers(rng, matrix, 200), strangers(rng, matrix, 200)

    @cache
    def with_second(names):
        return scores_of(model, np.where(np.isin(NAMES, names), second, first))

    def joint_effect(names):
        """The mixed difference, which is 0 if no part of the model reads all of these."""
        subsets = (some for size in range(len(names) + 1) for some in combinations(names, size))
        return np.abs(sum((-1) ** len(some) * with_second(some) for some in subsets)).max()

    sets = [] if isinstance(allowed, str) else [*allowed, ["code", "day", "twin"]]
    together = [pair for pair in combinations(NAMES, 2) if joint_effect(pair) > 1e-9]
    if allowed == "pairwise":
        assert max(map(joint_effect, combinations(NAMES, 3))) < 1e-9
    else:
        assert all(any(set(pair) <= set(own) for own in sets) for pair in together)
    assert together or allowed == "no_interactions"


@pytest.mark.parametrize("unit", ["auto", "linear", "scorecard"])
def test_a_listed_code_stands_outside_the_order(unit):
    rng = np.random.default_rng(0)
    days = rng.integers(0, 20, (3000, 1))
    labels = rng.random(3000) < np.where(days == 10, 0.02, expit(days / 5 - 2))[:, 0]
    model = UpstartClassifier(unit, monotonic_cst=[1], special={0: [10]}).fit(days, labels)
    below, code, above = model.predict_proba([[9], [10], [11]])[:, 1]
    assert code < 0.15 < 0.3 < below <= above


def test_true_signs_cost_at_most_a_hundredth_of_the_log_loss():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(25_000, 5))
    score = np.tanh(2 * X[:, 0]) - np.maximum(X[:, 1], 0) + (X[:, 2] > 0.5) + np.cos(2 * X[:, 3])
    labels = rng.random(len(X)) < expit(score)
    free, signed = (
        log_loss(labels[5000:], model.fit(X[:5000], labels[:5000]).predict_proba(X[5000:]))
        for signs in (None, [1, -1, 1, 0, 0])
        for model in [UpstartClassifier("curved", max_depth=0, monotonic_cst=signs)]
    )
    assert signed <= 1.01 * free
