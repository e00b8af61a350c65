"""The linear and curved units: a softmax over terms that are bought at ever lower prices."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from upstartnet.training.rows import ScoredSample, TrainingTable
from upstartnet.units.basis import lay_basis
from upstartnet.units.node_fit import NodeFit
from upstartnet.units.prior import CONSULTANT_SIZES, LINEAR_SIZES, ROOT_SIZES, Prior
from upstartnet.units.sampling import evidence_scale, focused, probabilities_of
from upstartnet.units.softmax import Targets
from upstartnet.units.term_search import TermSearch

PRICES = (12.0, 6.0, 3.0, 1.5, 0.7, 0.3)  # The loss, in nats, that a product must save.
SEARCH_ROWS = 20_000
_SEARCH_CELLS = 1 << 25
_ROUNDS, _BATCH = 2, 32  # For each price, and the fewest terms on offer in a round.
_MOST_TERMS, _MOST_WEIGHTS = 400, 16_000
_LINEAR_DISCOUNT = 0.1  # A linear node has few terms on offer, and does best with most of them.
_LEAST_RIVAL_SHARE = 0.01
_ROOT_NOISE = 0.01  # Assumed in training even of clean labels, where it costs nothing.
_MOST_WEAK_FLOOR = 0.001
_SUBSIDY = -1e4  # A price at which any term is bought,
_NUDGE = 0.05  # and a weight that divides the rows while saying next to nothing.


def _contenders(sample: ScoredSample, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """The classes that a consultant must tell apart, and those of them that get weights."""
    weights = sample.weights * scale * sample.shares
    present = np.bincount(sample.labels, weights, sample.scores.shape[1])
    mass = np.maximum(present, weights @ probabilities_of(sample.scores))
    heaviest_first = np.argsort(-mass, kind="stable")
    count = np.sum(mass >= max(1.0, _LEAST_RIVAL_SHARE * (mass.sum() - mass.max())))
    labels = np.sort(heaviest_first[: max(count, 2)])
    if len(labels) > 2:
        return labels, labels
    return labels, labels[1:] if len(mass) == 2 else heaviest_first[1:2]


@dataclass(frozen=True)
class SoftmaxUnit:
    """Linear nodes weigh numbers and levels; curved ones also ramps, steps and products."""

    curved: bool
    max_terms: int | None = None
    floor: float = 0.0  # The network's, once its root is calibrated,
    noise: float = 0.0  # and what its consultants assume in training.

    @property
    def is_strong(self) -> bool:
        """Whether one node can bend to most of a table, leaving little to its consultants."""
        return self.curved and (self.max_terms is None or self.max_terms > _BATCH)

    def most_floor(self, class_weights: np.ndarray) -> float:
        """The largest share of labels that may be written off as random.

        A rare class is not noise, and a weak root's mistakes are work for its consultants.
        """
        rarest = class_weights[class_weights > 0].min() / class_weights.sum()
        return min(0.75 * len(class_weights) * rarest, 1.0 if self.is_strong else _MOST_WEAK_FLOOR)

    def below(self, root: NodeFit) -> "SoftmaxUnit":
        """The unit that trains the consultants of `root`."""
        return replace(self, floor=root.floor, noise=max(root.floor, root.noise))

    def any_cut(self, table: TrainingTable, sample: ScoredSample) -> NodeFit:
        """A root for a table such as XOR, where no term pays until the rows have been divided."""
        fit = next(replace(self, max_terms=1).stages(table, sample, True, [_SUBSIDY]))
        weights = fit.weights.copy()
        weights[-1, 1:] = _NUDGE
        fit = replace(fit, weights=weights, price=PRICES[-1], floor=self.floor)
        scores = fit.layer.scores(table.matrix, sample.rows)
        return replace(fit, lean=-np.average(scores, axis=0, weights=sample.weights))

    def stages(
        self,
        table: TrainingTable,
        sample: ScoredSample,
        is_root: bool,
        prices: Sequence[float] = PRICES,
    ) -> Iterator[NodeFit]:
        """One fit for each of `prices`, each a continuation of the last."""
        scale = evidence_scale(sample.weights)
        n_plain = int(np.maximum(table.n_codes, 1).sum())
        sample, evidence = focused(sample, min(SEARCH_ROWS, max(_SEARCH_CELLS // n_plain, 4000)))
        if is_root:
            labels = np.arange(table.n_classes)
            free = labels[1:] if len(labels) == 2 else labels
        else:
            labels, free = _contenders(sample, scale * evidence)
        # Routing as if the classes were equally common keeps a rare one from being swamped.
        counts = np.bincount(sample.labels, sample.weights * scale * sample.shares, table.n_classes)
        lean = np.log(counts[labels].max() + 1) - np.log(counts[labels] + 1)

        targets = Targets.of(sample, free, scale * evidence)
        _, probabilities, residuals = targets.assess(np.zeros_like(targets.offsets), 0.0)
        curvatures = probabilities * (1 - probabilities) * targets.weights
        # Undoing a product's centring can add two terms, which `max_terms` has no room for.
        basis, values = lay_basis(
            table, sample.rows, targets.weights, residuals, curvatures,
            curved=self.curved, centred=self.max_terms is None,
        )  # fmt: skip
        sizes = CONSULTANT_SIZES if self.is_strong and not is_root else ROOT_SIZES
        prior = Prior(basis, sizes if self.curved else LINEAR_SIZES, uneven=self.curved)
        noise = min(_ROOT_NOISE, self.most_floor(counts) / 10) if is_root else self.noise
        search = TermSearch(basis, values, targets, prior, self.curved and len(basis) > 1, noise)
        for price in prices:
            self._buy(search, price if self.curved else price * _LINEAR_DISCOUNT, len(free))
            used, pairs = np.unique(search.pairs, return_inverse=True)
            yield NodeFit(
                labels, free, lean, basis[used], pairs.reshape(-1, 2), search.weights,
                search.variances, search.covariance * np.float32(evidence), scale, price, noise,
            )  # fmt: skip

    def _buy(self, search: TermSearch, price: float, n_free: int) -> None:
        room = int(np.clip(_MOST_WEIGHTS // n_free, 64, _MOST_TERMS))
        most_terms = min(room, self.max_terms or room)
        for _ in range(_ROUNDS):
            batch = max(_BATCH, search.n_terms // 2)
            if most_terms < room:  # Buying past the limit, then trimming, swaps in better terms.
                batch = min(batch, most_terms // 2 + 1)
            batch = min(batch, room - search.n_terms)
            if batch <= search.n_terms // 10 or 2 * search.extend(price, batch) < batch:
                break
        search.trim(price, most_terms)
