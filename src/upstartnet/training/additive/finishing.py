"""A network of effects from start to end: chosen on rows in memory, and finished on all rows."""

from dataclasses import dataclass, replace

import numpy as np

from upstartnet.training.additive.choosing import Choice, Chooser
from upstartnet.training.balance import balanced
from upstartnet.training.losses import Deviance
from upstartnet.training.rows import Rows, RowsInMemory, Sample
from upstartnet.training.strays import held_in
from upstartnet.training.tallies import tallied
from upstartnet.training.trained import Draft, Trained

_FARTHEST_TARGET = 5  # Times the range of those drawn, that a target which was not drawn may reach.


@dataclass(frozen=True)
class ChosenEffects:
    choice: Choice
    sample: Sample  # The distinct rows, with tempered weights and stray targets held in.
    is_root_fitted: bool  # Whether the root's weights are those of all these rows.
    must_balance: bool
    has_path: bool
    draft: Draft | None = None

    def drafted(self, chooser: Chooser, is_held: np.ndarray) -> "ChosenEffects":
        """With the same effects refitted without some rows, which can then judge them."""
        train, held = self.sample[~is_held], self.sample[is_held]
        plan = self.choice.plan.refitted(RowsInMemory(chooser.table.matrix, train, chooser.workers))
        return replace(self, draft=Draft(plan.network(), train, held))

    def finish(
        self, rows: Rows, fitted_to: Rows | None = None, totals: Rows | None = None
    ) -> Trained:
        """Count the `rows` as the user gave them. The weights are `fitted_to` those, and the
        predictions made to add up to their `totals`, unless other rows are given for that."""
        plan = self.choice.plan.refitted(fitted_to or rows, int(self.is_root_fitted))
        network = plan.network(with_errors=True)
        if self.must_balance:
            network = balanced(network, totals or rows, plan.weight_unit)
        network = tallied(network, rows)
        path, place = dict(self.choice.path), self.choice.place
        # Only the chosen size had its curves thinned and counted; the others are in proportion.
        share = network.n_weights / max(path["weights"][place], 1)
        path["weights"] = np.rint(share * path["weights"]).astype(np.int64)
        root_terms = sum(effect.n_terms for effect in network.nodes[0].effects)
        settings = self.choice.settings | {"root_terms": root_terms}
        return Trained(network, settings, path if self.has_path else None, self.draft, self.sample)


def choose_effects(chooser: Chooser, distinct: Sample, is_held: np.ndarray) -> ChosenEffects:
    """`is_held` marks the rows on which the links of a regression are compared."""
    options, matrix = chooser.options, chooser.table.matrix
    sample = chooser.evidence.tempered(distinct)

    def choose(chosen: np.ndarray | slice) -> Choice:
        rows, loss = sample[chosen], options.loss
        return chooser.choose(
            rows, chooser.better_loss(rows, is_held[chosen]) if loss == "auto" else loss
        )

    def targets_under(choice: Choice) -> np.ndarray:
        if not isinstance(loss := choice.plan.loss, Deviance):
            return sample.labels
        return held_in(sample, choice.plan.network().answers(matrix[sample.rows])[:, 0], loss.power)

    choice = choose(slice(None))
    is_ordinary = targets_under(choice) == sample.labels
    if not is_ordinary.all():  # They have misled that fit, so they are judged again without them.
        choice = choose(is_ordinary)
        targets = targets_under(choice)
        strays = np.sort(sample.rows[targets != sample.labels]).tolist()
        if not strays:
            choice = choose(slice(None))
        choice = replace(
            choice, settings=choice.settings | ({"held_in_rows": strays} if strays else {})
        )
        sample = replace(sample, labels=targets)
    if chooser.is_drawn and isinstance(choice.plan.loss, Deviance):
        reach = _FARTHEST_TARGET * np.ptp(sample.labels)
        limits = sample.labels.min() - reach, sample.labels.max() + reach
        choice = replace(choice, plan=replace(choice.plan, target_limits=limits))
    is_root_fitted = is_ordinary.all() and not choice.plan.nodes[0].is_drawn
    must_balance = options.loss != "log_loss" or not np.array_equal(
        sample.weights, distinct.weights
    )
    return ChosenEffects(choice, sample, bool(is_root_fitted), must_balance, options.prune)
