"""Write the made-up customers that the examples use: `python docs/customers.py`."""

import numpy as np
import pandas as pd
from scipy.special import expit


def customers(n_rows: int, seed: int = 0) -> pd.DataFrame:
    """New customers leave early, the unhappy call support, and free ones leave over price."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "id": [f"C{seed}-{number:05}" for number in range(n_rows)],
            "months": rng.integers(1, 73, n_rows),
            "monthly_bill": rng.gamma(9, 7, n_rows).round(2),
            "support_calls": rng.poisson(1.5, n_rows),
            "contract": rng.choice(["monthly", "one year", "two years"], n_rows, p=[0.5, 0.3, 0.2]),
            "age": rng.triangular(18, 35, 85, n_rows).round(),
            "region": rng.choice(["north", "south", "east", "west"], n_rows),
            "joined": np.datetime64("2019-01-01") + rng.integers(1800, size=n_rows),
        }
    )
    is_free, age_unknown = table.contract == "monthly", rng.random(n_rows) < 0.08
    risk = (
        table.contract.map({"monthly": -1.6, "one year": -3.2, "two years": -4.4})
        + 4 * np.exp(-table.months / 10)
        + 2.4 * expit(2.5 * (table.support_calls - 2.5))
        + is_free * (table.monthly_bill - 63) / 16
        + np.where(age_unknown, 0.9, ((table.age - 48) / 22) ** 2 - 0.5)
    )
    churn = np.where(rng.random(n_rows) < expit(risk), "yes", "no")
    return table.assign(age=table.age.mask(age_unknown), churn=churn)


if __name__ == "__main__":
    customers(6000).to_csv("customers.csv", index=False)
    customers(1500, seed=1).to_csv("new.csv", index=False)
