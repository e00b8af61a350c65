"""What every learner hands back."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from upstartnet.fitted import AnyNetwork
from upstartnet.training.rows import Sample


@dataclass(frozen=True)
class Draft:
    """A network as it stood before it was refitted with the rows that were held out of it."""

    network: AnyNetwork
    train: Sample
    held: Sample


@dataclass(frozen=True)
class Trained:
    """A finished network, whose scores are in the user's units, and how it was chosen."""

    network: AnyNetwork
    settings: dict[str, Any] = field(default_factory=dict)
    # The columns of `pruning_path_`: nodes, effects, weights, error and log_loss.
    path: dict[str, np.ndarray] | None = None
    draft: Draft | None = None
    # The distinct rows as the learner saw them: stray targets held in, and weights tempered.
    sample: Sample | None = None
