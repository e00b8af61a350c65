"""Checking an estimator's parameters."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from upstartnet.errors import InputError


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def optional_limit(name: str, value: Any, least: int) -> int | None:
    return None if value is None else min(whole_number(name, value, least), 2**31)


def amount(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not float(value) >= 0:
        raise InputError(f"{name} must be a number of at least 0, not {value!r}.")
    return float(value)


def switch(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def jobs(value: Any) -> int | None:
    if value is not None and (not isinstance(value, Integral) or value == 0):
        raise InputError(f"n_jobs must be a number of threads, or -1 for all, not {value!r}.")
    return None if value is None else int(value)


def seed_from(random_state: Any) -> int:
    try:
        return int(check_random_state(random_state).randint(2**31 - 1))
    except ValueError:
        raise InputError(
            "random_state must be None, a RandomState, or a whole number from 0 to 2**32 - 1, "
            f"not {random_state!r}."
        ) from None
