"""The numbers that a regression can learn to predict, whether they come in a file or an array."""

import numpy as np

LOG_LOSS = "log_loss"  # A classifier's; any other loss is a regression's.
_LARGEST = 1e100  # Errors are squared and summed, which must not overflow.


def suits_loss(targets: np.ndarray, loss: str) -> tuple[np.ndarray, str]:
    """A mark for each target that the loss accepts, and what to say after any other."""
    if not (is_usable := np.abs(targets) <= _LARGEST).all():
        return is_usable, f"but a target must be a number within {_LARGEST:g} of 0. Mend that row."
    if loss in ("poisson", "tweedie"):
        return targets >= 0, f"but the {loss} loss takes none below 0. Use squared_error."
    if loss == "gamma":
        remedy = "Use poisson, which takes 0, or squared_error."
        return targets > 0, f"but the gamma loss takes only numbers above 0. {remedy}"
    return is_usable, ""


def suits_exposure(
    exposures: np.ndarray, targets: np.ndarray | None = None
) -> tuple[np.ndarray, str]:
    """The same for each row's exposure, beside its target if that is known."""
    if not (is_usable := exposures >= 0).all() or targets is None:
        return is_usable, "but an exposure must be a number from 0 up. Mend that row."
    problem = "but the row's target is not 0, and nothing happens without exposure. Mend that row."
    return (exposures > 0) | (targets == 0), problem


def suits_offset(offsets: np.ndarray) -> tuple[np.ndarray, str]:
    return np.isfinite(offsets), "but each row needs an offset. Give 0 for none."
