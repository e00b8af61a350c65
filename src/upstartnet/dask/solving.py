"""Refitting all the nodes of a level at once, so that they share each pass over the data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from upstartnet.dask.partition import Branch, for_sending
from upstartnet.units.node_fit import NodeFit
from upstartnet.units.softmax import Sums

Pass = Callable[[dict[Branch, NodeFit]], Mapping[Branch, np.ndarray]]


class _UnansweredError(Exception):
    """The solver wants sums at the weights in `args`."""


def _replay(fit: NodeFit, answers: Sequence[np.ndarray], max_steps: int) -> NodeFit:
    """Run the solver as far as `answers` take it. It is deterministic, and cheap."""
    remaining = iter(answers)

    def sums(weights: np.ndarray) -> Sums:
        if (answer := next(remaining, None)) is None:
            raise _UnansweredError(weights)
        return float(answer[0]), answer[1:].reshape(weights.shape)

    return fit.refitted(sums, max_steps)


def refit_together(
    fits: Mapping[Branch, NodeFit], loss_sums: Pass, max_steps: int
) -> dict[Branch, NodeFit]:
    """Each of `fits` refitted, in as many passes as the slowest of them needs."""
    answers: dict[Branch, list[np.ndarray]] = {branch: [] for branch in fits}
    done: dict[Branch, NodeFit] = {}
    while True:
        questions = {}
        for branch in sorted(fits.keys() - done.keys()):
            try:
                done[branch] = _replay(fits[branch], answers[branch], max_steps)
            except _UnansweredError as question:
                questions[branch] = replace(for_sending(fits[branch]), weights=question.args[0])
        if not questions:
            return done
        for branch, answer in loss_sums(questions).items():
            answers[branch].append(answer)
