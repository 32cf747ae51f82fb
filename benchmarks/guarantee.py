"""How often `tune --max-error` breaks its guarantee, and how much coverage it gives up.

    python benchmarks/guarantee.py

Confidences follow Beta(4, 0.6), and a row is right with probability confidence ** 1.3: a model
that is somewhat too sure of itself. So the true error and coverage of any cost are known. Each
test is planned from 1,000 other rows, as it is from validation rows.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from common import RESULTS, print_table
from scipy.optimize import brentq
from scipy.special import beta as beta_function
from scipy.stats import beta

from demur.assess.forecast import Forecast, curve_of
from demur.assess.guarantee import Counts, certified_cost

A, B, POWER = 4, 0.6, 1.3
N_SETS, N_VALIDATED = 1000, 1000
LEVEL = 0.05


def true_coverage(cost: float) -> float:
    return beta.sf(1 - cost, A, B)


def true_error(cost: float) -> float:
    right = beta.sf(1 - cost, A + POWER, B) * beta_function(A + POWER, B) / beta_function(A, B)
    return 1 - right / true_coverage(cost)


def drawn(rng: np.random.Generator, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    confidence = rng.beta(A, B, n_rows).astype(np.float32)
    return confidence, rng.random(n_rows) > confidence**POWER


def forecast(rng: np.random.Generator) -> Forecast:
    return Forecast(curve_of(*drawn(rng, N_VALIDATED)))


def simulate(max_error: float, n_rows: int, rng: np.random.Generator) -> dict[str, object]:
    best = brentq(lambda cost: true_error(cost) - max_error, 1e-6, 1)
    costs = []
    for _ in range(N_SETS):
        counts = replace(Counts.of(*drawn(rng, n_rows)), forecast=forecast(rng))
        costs.append(certified_cost(counts, max_error, LEVEL))
    certified = np.array([cost for cost in costs if cost is not None])
    return {
        "max error": f"{max_error:.0%}",
        "rows": f"{n_rows:,}",
        "certified": f"{len(certified) / N_SETS:.0%}",
        "violations": f"{np.sum(true_error(certified) > max_error) / N_SETS:.2%}",
        "coverage when certified": f"{true_coverage(certified).mean():.1%}"
        if len(certified)
        else "",
        "best possible": f"{true_coverage(best):.1%}",
    }


def main() -> None:
    rng = np.random.default_rng(0)
    rows = [simulate(error, n, rng) for error in (0.02, 0.05) for n in (1000, 5000, 20_000)]
    table = pd.DataFrame(rows).set_index("max error")
    table.to_csv(RESULTS / "guarantee.csv")
    print_table(table)


if __name__ == "__main__":
    main()
