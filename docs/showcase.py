"""Make the picture and the explanation that the README and explaining.md show.

Run `python docs/showcase.py`. The customers are generated, so the script needs no data.
"""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import expit

from upstartnet import UpstartClassifier, plot
from upstartnet.explain.story import tell

DOCS = Path(__file__).parent
PAGES = DOCS / "explaining.md", DOCS.parent / "README.md"
SLOT = re.compile(r"(?<=<!-- explanation -->\n).*?(?=<!-- /explanation -->)", re.DOTALL)


def customers(n_rows: int = 8000) -> tuple[pd.DataFrame, pd.Series]:
    """New customers leave over price, and old ones over poor service."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "months": rng.integers(1, 73, n_rows),
            "monthly bill": rng.gamma(9, 7, n_rows).round(),
            "support calls": rng.poisson(2, n_rows),
            "contract": rng.choice(["monthly", "one year", "two years"], n_rows, p=[0.5, 0.3, 0.2]),
            "hours used": rng.gamma(4, 8, n_rows).round(),
        }
    )
    months, bill, calls, contract, hours = (table[name] for name in table)
    free_to_go = contract.map({"monthly": 1.5, "one year": -1.0, "two years": -2.5})
    overpaying = 1 + (bill - 1.5 * hours - 15) / 7
    neglected = 1.6 * calls - 6.5
    risk = free_to_go + np.where(months < 20, overpaying, neglected)
    leaves = rng.random(n_rows) < expit(risk)
    return table, pd.Series(np.where(leaves, "churn", "stay"), name="outcome")


def overturned_row(model: UpstartClassifier, X: pd.DataFrame, y: pd.Series) -> int:
    """The row that a first consultant most surely, and rightly, turns to churn."""
    rows = [
        told
        for told in model.explain(X[:2000])
        if [step.verdict for step in told.steps] == [None, "overturned"]
        and told.prediction == y[told.row] == "churn"
    ]
    if not rows:
        raise SystemExit("No consultant overturns the root. Change max_terms in this script.")
    return max(rows, key=lambda told: told.probability).row


def draw(model: UpstartClassifier, X: pd.DataFrame, row: int) -> Figure:
    figure = Figure(figsize=(9.6, 6.2), layout="constrained")
    top, bottom = figure.subfigures(2, height_ratios=[1.1, 1], hspace=0.04)
    left, right = bottom.subplots(1, 2)
    plot.network(model, ax=top.subplots())
    plot.curve(model, "months", node=model.explain(X[row : row + 1])[0].path[-1], ax=left)
    plot.contributions(model, X, row, ax=right)
    return figure


def main() -> None:
    X, y = customers()
    model = UpstartClassifier("curved", max_terms=5, max_nodes=5).fit(X, y)
    row = overturned_row(model, X, y)
    draw(model, X, row).savefig(DOCS / "network.png", dpi=130, metadata={"Software": None})
    story = tell(model.explain(X[: row + 1])[row])
    print(story)
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        page.write_text(SLOT.sub(lambda _: f"```text\n{story}\n```\n", text), encoding="utf-8")


if __name__ == "__main__":
    main()
