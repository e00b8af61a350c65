"""What each column of a training file is for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from upstartnet.errors import InputError
from upstartnet.files.cells import Cells
from upstartnet.files.names import find_column, find_columns
from upstartnet.files.options import ReadOptions
from upstartnet.table.text import listed

ROW_NAMES = "row names"


@dataclass(frozen=True)
class Roles:
    """Columns as the user named them, by what they are for."""

    target: str | None = None
    weight: str | None = None
    group: str | None = None
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    by: str | None = None  # To break scores down by; it may have another role too.
    loss: str | None = None  # None leaves it to the look of the target.
    exposure: str | None = None  # It and the offset are among the features.
    offset: str | None = None
    against: str | None = None  # Present predictions, to compare a model's with.

    def looking_in(self, options: ReadOptions) -> ReadOptions:
        """The options, with these columns to tell a sheet by."""
        named = self.target, self.weight, self.group, *self.categorical
        return replace(options, wanted=tuple(filter(None, named)))


@dataclass(frozen=True, kw_only=True)
class Plan(Roles):
    """The same, by the file's own names."""

    target: str
    set_aside: dict[str, str]  # Why each of the columns that are not learned from is left out.
    features: list[str]

    @classmethod
    def of(cls, cells: Cells, roles: Roles) -> "Plan":
        def find(asked: str | None, flag: str) -> str | None:
            return None if asked is None else find_column(asked, cells.names, cells.source, flag)

        if (target := find(roles.target, "--target") or cells.target) is None:
            has = f"{cells.source} has {listed(cells.names)}."
            raise InputError(f"Name the column of labels with --target. {has}")
        weight, group = find(roles.weight, "--weight"), find(roles.group, "--group")
        ignored = find_columns(roles.ignore, cells.names, cells.source, "--ignore")
        categorical = find_columns(roles.categorical, cells.names, cells.source, "--categorical")
        flags = dict.fromkeys(ignored, "--ignore") | {group: "--group", weight: "--weight"}
        exposure, offset = find(roles.exposure, "--exposure"), find(roles.offset, "--offset")
        if (against := find(roles.against, "--against")) not in (exposure, offset):
            flags[against] = "--against"
        for name, flag in ((exposure, "--exposure"), (offset, "--offset")):
            if name and name in (target, *flags, *categorical):
                raise InputError(f"{name!r} has another role, so it cannot be given to {flag}.")
        if target in flags:
            raise InputError(f"{target!r} is the target, so it cannot be given to {flags[target]}.")
        index = {name: ROW_NAMES for name in cells.row_names if name not in (target, *categorical)}
        reasons = index | {cells.weight: "row weights"} | flags
        set_aside = {name: reason for name, reason in reasons.items() if name is not None}
        features = [name for name in cells.names if name != target and name not in set_aside]
        if weight is None and cells.weight not in ignored:
            weight = cells.weight
        named = categorical, find(roles.by, "--by"), roles.loss, exposure, offset, against
        return cls(
            weight, group, ignored, *named, target=target, set_aside=set_aside, features=features
        )
