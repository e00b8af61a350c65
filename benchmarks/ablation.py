"""What it costs to take each mechanism of training out, for docs/real-tables.md."""

from pathlib import Path
from typing import Any

import pandas as pd
from scipy.stats import gmean

from benchmarks import tables
from benchmarks.pages import Data, Section, markdown, run
from benchmarks.tables import ALL_CLASSES, NUMBERS

NEVER = 10**9
SEEDS, OTHER_SEEDS = (0, 1), (2, 3)
SLOWEST = "otto", "connect4", "covertype", "protein", "pol"
NOTICED = 0.01  # In an awkward table's log loss.

# Numbers of `training/config.py` are in capitals, and the others are the estimator's options.
WITHOUT: dict[str, dict[str, Any]] = {
    "Pairs": {"GRIDS_A_ROUND": 0},
    "Differences and ratios": {"LIKE_COLUMNS": NEVER},
    "Common values and recurring rows": {"COMMON_ROWS": NEVER},
    "Learned variances": {"DAMPING": 0.0},
    "Steps": {"STEP_NATS": NEVER},
    "Consultants": {"max_depth": 0},
    "The log link": {"LINK_LEAD": NEVER},
    "Holding strays in": {"STRAY_LEAD": NEVER},
}
FOR_NUMBERS = "The log link", "Holding strays in"


def _over_seeds(paths: list[Path], seeds: tuple[int, ...], **settings: Any) -> pd.DataFrame:
    runs = pd.concat([tables.results(paths, random_state=seed, **settings) for seed in seeds])
    return runs.groupby("table").agg({"kind": "first", "ratio": gmean, "effects": "mean"})


def _change(name: str, changed: pd.DataFrame, usual: pd.DataFrame) -> dict[str, str]:
    usual = usual.loc[changed.index]
    rises = changed["ratio"] / usual["ratio"]
    line = {"Without": name}
    for kind, lines in tables.by_kind(changed).items():
        if kind in (ALL_CLASSES, NUMBERS):
            line[kind] = f"{gmean(rises[lines.index]) - 1:+.1%}"
    line["Worst table"] = f"{rises.max() - 1:+.0%} on {rises.idxmax()}"
    line["Effects"] = f"{changed['effects'].sum() / usual['effects'].sum() - 1:+.0%}"
    return line


def mechanisms(data: Data) -> Section:
    paths = [path for path in data.paths("real", "regression") if path.stem not in SLOWEST]
    numbers = [path for path in paths if path.parent.name == "regression"]
    usual = _over_seeds(paths, SEEDS)
    makers = tables.awkward_tables(data)
    awkward = {kind: tables.awkward_loss(make, SEEDS) for kind, make in makers.items()}
    lines = [_change("Nothing, but other seeds", _over_seeds(paths, OTHER_SEEDS), usual)]
    for name, settings in WITHOUT.items():
        if name in FOR_NUMBERS:
            lines.append(_change(name, _over_seeds(numbers, SEEDS, **settings), usual))
            continue
        losses = {k: tables.awkward_loss(make, SEEDS, **settings) for k, make in makers.items()}
        rises = {kind: losses[kind] - awkward[kind] for kind in makers}
        noticed = ", ".join(f"`{k}` {rise:+.2f}" for k, rise in rises.items() if rise > NOTICED)
        line = _change(name, _over_seeds(paths, SEEDS, **settings), usual)
        lines.append(line | {"Log loss on awkward tables": noticed})
    return Section(
        "What each mechanism is worth",
        f"""Each line refits {len(paths)} of the real tables, with {len(SEEDS)} seeds, without one
        mechanism of the [method](method.md). A figure is the rise in the loss ratio, or in the
        total of effects, and the first line shows how much of that is chance. Mechanisms overlap,
        so each may seem to be worth less than it is. To save time, this leaves out
        {", ".join(f"`{name}`" for name in SLOWEST)}. Consultants pay on two of those. Steps and
        holding strays in are for thresholds and mistyped targets, which the tests plant.""",
        markdown(lines),
    )


if __name__ == "__main__":
    run("real-tables.md", mechanisms)
