"""How often the promises of `tune` and `evaluate` break on grouped rows, by simulation.

    python benchmarks/promises.py

Each of 1,000 calibration sets has 400 customers with 1 to 19 rows each. The rows of a customer
share a confidence, drawn as in guarantee.py, and mostly share being right or wrong.
"""

import numpy as np
import pandas as pd
from common import RESULTS, print_table
from guarantee import LEVEL, POWER, A, B, forecast, true_coverage, true_error

from demur.assess.guarantee import certified_cost, counts_of
from demur.assess.rows import MeasuredRows
from demur.policy.cost import cost_for_budget, rejects

N_SETS, N_GROUPS = 1000, 400
MAX_ERROR, MAX_REJECT, COST = 0.1, 0.01, 0.2
SHARED = 0.9


def calibration_set(rng: np.random.Generator, *, knows_groups: bool) -> MeasuredRows:
    groups = np.arange(N_GROUPS).repeat(rng.integers(1, 20, N_GROUPS))
    confidence = rng.beta(A, B, N_GROUPS).astype(np.float32)[groups]
    own, shared = rng.random(len(groups)), rng.random(N_GROUPS)[groups]
    wrong = np.where(rng.random(len(groups)) < SHARED, shared, own) > confidence**POWER
    return MeasuredRows(
        names=["right", "wrong"],
        actual=wrong,
        guess=np.zeros_like(wrong),
        confidence=confidence,
        unfamiliar=np.zeros_like(wrong),
        hashes=rng.integers(2**63, size=len(groups), dtype=np.uint64),
        groups=groups if knows_groups else None,
        segment_names=[],
    )


def simulate(*, knows_groups: bool) -> dict[str, str]:
    rng, costs, covered, budgets = np.random.default_rng(0), [], [], []
    for _ in range(N_SETS):
        rows = calibration_set(rng, knows_groups=knows_groups)
        costs.append(certified_cost(counts_of(rows, forecast(rng)), MAX_ERROR, LEVEL))
        accepted = ~rejects(rows.confidence, COST)
        low, high = rows.sums(rows.wrong, accepted).interval()
        covered.append(low <= true_error(COST) <= high)
        budgets.append(cost_for_budget(rows.confidence, MAX_REJECT, rows.group_size))
    certified = np.array([cost for cost in costs if cost is not None])
    return {
        "certified at 10%": f"{len(certified) / N_SETS:.1%}",
        "false certificates": f"{np.sum(true_error(certified) > MAX_ERROR) / N_SETS:.1%}",
        "coverage when certified": f"{true_coverage(certified).mean():.1%}",
        "95% intervals that hold": f"{np.mean(covered):.1%}",
        "rejected on a 1% budget": f"{1 - true_coverage(np.array(budgets)).mean():.2%}",
    }


def main() -> None:
    results = {"ignored": simulate(knows_groups=False), "used": simulate(knows_groups=True)}
    table = pd.DataFrame(results).T.rename_axis("groups")
    table.to_csv(RESULTS / "promises.csv")
    print_table(table)


if __name__ == "__main__":
    main()
