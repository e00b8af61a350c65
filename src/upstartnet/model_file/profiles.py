"""Profiles as entries of the header and one flat array."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from upstartnet.fitted import Fitted, Profile
from upstartnet.network.checks import require


def pack_profiles(profiles: Mapping[int, Profile]) -> tuple[list[dict[str, int]], bytes]:
    entries = [
        {"column": index, "bands": len(own.bands), "special": own.n_special, "tied_to": own.tied_to}
        for index, own in profiles.items()
    ]
    lines = [np.column_stack([p.bands, p.rows, p.answers]).ravel() for p in profiles.values()]
    return entries, np.concatenate([[], *lines]).astype("<f8").tobytes()


def unpack_profiles(entries: Any, content: bytes) -> dict[int, Profile]:
    if not entries:
        return {}
    sizes = [entry["bands"] for entry in entries]
    require(min(sizes) > 0, "a profile has no bands")
    lines = np.frombuffer(content, "<f8").reshape(sum(sizes), -1)
    return {
        entry["column"]: Profile(
            own[:, 0], own[:, 1], own[:, 2:], entry["special"], entry["tied_to"]
        )
        for entry, own in zip(entries, np.split(lines, np.cumsum(sizes)[:-1]), strict=True)
    }


def check_profiles(fitted: Fitted) -> None:
    used, width = set(fitted.schema.used), 1 if fitted.is_regression else len(fitted.classes)
    for index, own in (*fitted.profiles.items(), *fitted.readable_profiles.items()):
        whole = all(type(number) is int for number in (index, own.n_special, own.tied_to))
        require(whole and {index, own.tied_to} - used <= {-1}, "a profile's column is unknown")
        n_values = len(own.bands) - np.isnan(own.bands[-1])
        is_shaped = own.answers.shape == (len(own.bands), width) and 0 <= own.n_special <= n_values
        require(is_shaped and index >= 0, "a profile is misshapen")
        numbers = np.r_[own.bands[:n_values], own.rows, own.answers.ravel()]
        require(np.isfinite(numbers).all() and own.rows.min() >= 0, "a profile has a bad number")
        if (column := fitted.schema.columns[index]).kind == "category":
            codes = np.arange(len(column.levels) + 1)
            require(np.isin(own.bands[:n_values], codes), "a profile's level does not exist")
