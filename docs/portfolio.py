"""Write `policies.csv` and `renewals.csv`: a generated motor portfolio, for the page on pricing."""

import numpy as np
import pandas as pd

REGIONS = {"north": 0.8, "south": 1.0, "coast": 1.1, "city": 1.6}


def portfolio(n_rows, seed=0):
    """Policies with their claims, and a present tariff that knows only the region."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": random.integers(18, 80, n_rows),
            "region": random.choice(list(REGIONS), n_rows),
            "power": random.integers(8, 40, n_rows) * 5,
            "colour": random.choice(["red", "grey", "blue"], n_rows),
            "years": random.choice([0.25, 0.5, 1, 1, 2, 3], n_rows),
        }
    )
    by_region = table["region"].map(REGIONS)
    frequency = 0.2 * by_region * (1 + 2 * np.exp((18 - table["age"]) / 8))
    table["claims"] = random.poisson(frequency * table["years"])
    table["cost"] = random.gamma(2 * table["claims"], 300 + 4 * table["power"]).round()
    table["tariff"] = (380 * by_region * table["years"]).round(2)
    return table


if __name__ == "__main__":
    policies = portfolio(6000)
    policies.to_csv("policies.csv", index=False)
    portfolio(3000, seed=1).to_csv("renewals.csv", index=False)
    claimed = policies[policies["claims"] > 0]
    claimed.to_csv("claimed.csv", index=False)
