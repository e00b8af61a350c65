"""A committee of Upstart networks as a scikit-learn classifier."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

from upstartnet.estimators import parameters
from upstartnet.estimators.base import BaseClassifier
from upstartnet.estimators.finishing import finished
from upstartnet.estimators.inputs import read_training_input
from upstartnet.training.committee import grow_committee
from upstartnet.training.fit import Training, train
from upstartnet.training.options import Options
from upstartnet.training.rows import TrainingTable
from upstartnet.workers import Workers, single_threaded_blas, start_workers


@dataclass(repr=False, eq=False)
class UpstartForestClassifier(BaseClassifier):
    """Many randomised Upstart networks that vote. It is far larger than one network.

    A few members have curved nodes and hold half of the vote. The rest are deep networks of
    single-attribute nodes with random tests, whose mistakes are of another kind.

    Parameters
    ----------
    n_estimators : int, default=36
        The number of networks.
    max_depth, min_errors, max_terms, categorical, class_weight, random_state, n_jobs
        As in `UpstartClassifier`. The limits apply to each member.

    Attributes
    ----------
    classes_, feature_importances_, ignored_columns_, n_features_in_, feature_names_in_
        As in `UpstartClassifier`.
    n_nodes_, n_weights_, depth_ : int
        Summed over the members; `depth_` is the greatest.
    """

    n_estimators: int = 36
    _: KW_ONLY
    max_depth: int | None = None
    min_errors: float = 0
    max_terms: int | None = None
    categorical: Any = None
    class_weight: Any = None
    random_state: Any = 0
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the members. The arguments are those of `UpstartClassifier.fit`."""
        size = parameters.whole_number("n_estimators", self.n_estimators, 1)
        seed = parameters.seed_from(self.random_state)
        options = Options(limits=parameters.limits_of(self), seed=seed)
        with single_threaded_blas(), start_workers(parameters.jobs(self.n_jobs)) as workers:
            reading = self.class_weight, self.categorical
            given = read_training_input(X, y, sample_weight, *reading, groups=groups)
            training = Training(*given.rows(), options, workers)

            def fit_curved(table: TrainingTable, unit: str, seed: int) -> Any:
                of_member = replace(options, unit=unit, seed=seed)
                return train(table, training.sample, of_member, Workers(silent=True)).network

            rows, limits = (training.table, training.distinct), options.limits
            committee = grow_committee(*rows, size, limits, options.seed, workers, fit_curved)
            self._adopt(finished(given.record(*committee), given))
        return self
