"""A network of effects from start to end: chosen on rows in memory, and finished on all rows."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from upstartnet.training.additive.choosing import Choice, Chooser
from upstartnet.training.additive.refitting import refitted
from upstartnet.training.balance import balanced
from upstartnet.training.losses import POWERS
from upstartnet.training.rows import Rows, RowsInMemory, Sample
from upstartnet.training.strays import capped_claims, far_and_unexplained, held_in
from upstartnet.training.tallies import tallied
from upstartnet.training.trained import Draft, Trained

_MOST_JUDGEMENTS = 3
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
        plan = refitted(
            self.choice.plan, RowsInMemory(chooser.table.matrix, train, chooser.workers)
        )
        return replace(self, draft=Draft(plan.network(), train, held))

    def finish(
        self, rows: Rows, fitted_to: Rows | None = None, totals: Rows | None = None
    ) -> Trained:
        """Count the `rows` as the user gave them. The weights are `fitted_to` those, and the
        predictions made to add up to their `totals`, unless other rows are given for that."""
        plan = refitted(self.choice.plan, fitted_to or rows, int(self.is_root_fitted))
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


def choose_effects(
    chooser: Chooser, sample: Sample, is_held: np.ndarray, is_tempered: bool
) -> ChosenEffects:
    """`is_held` marks the rows on which the links of a regression are compared."""
    options = chooser.options
    if options.loss == "log_loss":
        choice, is_fitted = chooser.choose(sample, options.loss), True
    else:
        choice, sample, is_fitted = _choose_for_numbers(chooser, sample, is_held)
    is_root_fitted = is_fitted and not choice.plan.nodes[0].is_drawn
    must_balance = is_tempered or options.loss != "log_loss"
    return ChosenEffects(choice, sample, is_root_fitted, must_balance, options.prune)


def _choose_for_numbers(
    chooser: Chooser, sample: Sample, is_held: np.ndarray
) -> tuple[Choice, Sample, bool]:
    """The choice, the rows with their targets held in, and whether it was fitted to just those."""
    options = chooser.options

    def choose(is_used: np.ndarray) -> Choice:
        rows, loss = sample[is_used], options.loss
        if loss == "auto":
            loss = chooser.better_loss(rows, is_held[is_used])
        return chooser.choose(rows, loss)

    is_stray = np.zeros(len(sample), bool)
    if options.loss != "tweedie":
        is_stray = far_and_unexplained(
            sample, partial(chooser.quick_means, loss_name="squared_error")
        )
    for _ in range(_MOST_JUDGEMENTS):  # Strays mislead a fit, so one without them judges them.
        is_left_out, choice = is_stray, choose(~is_stray)
        means = choice.plan.network().answers(chooser.table.matrix[sample.rows])[:, 0]
        if options.loss == "tweedie":
            targets = capped_claims(sample, means, options.has_exposure)
            choice = chooser.choose(replace(sample, labels=targets), options.loss)
            break
        targets = held_in(sample, means, POWERS[choice.settings["loss"]])
        is_stray = targets != sample.labels
        if np.array_equal(is_stray, is_left_out):
            break
    sample, strays = replace(sample, labels=targets), np.sort(sample.rows[is_stray])
    if chooser.is_drawn:
        reach = _FARTHEST_TARGET * np.ptp(sample.labels)
        limits = sample.labels.min() - reach, sample.labels.max() + reach
        choice = replace(choice, plan=replace(choice.plan, target_limits=limits))
    elif len(strays):
        choice = replace(choice, settings=choice.settings | {"held_in_rows": strays.tolist()})
    return choice, sample, not (is_stray | is_left_out).any()
