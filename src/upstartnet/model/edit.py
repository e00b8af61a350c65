"""One entry in a model's log of edits."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Edit:
    note: str  # The editor's own words.
    changes: tuple[str, ...]  # A sentence for each effect that changed.
    # The rest is measured on the rows that came with the edit, if any did.
    n_rows: int = 0
    losses: tuple[float, float] | None = None  # Before and after: log loss, RMSE or deviance.
    n_flipped: int | None = None  # Rows whose most probable class changed.
