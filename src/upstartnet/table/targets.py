"""The numbers that a regression can learn to predict, whether they come in a file or an array."""

import numpy as np

LOG_LOSS = "log_loss"  # A classifier's; any other loss is a regression's.
_LARGEST = 1e100  # Errors are squared and summed, which must not overflow.


def suits_loss(targets: np.ndarray, loss: str) -> tuple[np.ndarray, str]:
    """A mark for each target that the loss accepts, and what to say after any other."""
    if not (is_usable := np.abs(targets) <= _LARGEST).all():
        return is_usable, f"but a target must be a number within {_LARGEST:g} of 0. Mend that row."
    if loss == "poisson":
        return targets >= 0, "but the poisson loss takes none below 0. Use squared_error."
    if loss == "gamma":
        remedy = "Use poisson, which takes 0, or squared_error."
        return targets > 0, f"but the gamma loss takes only numbers above 0. {remedy}"
    return is_usable, ""
