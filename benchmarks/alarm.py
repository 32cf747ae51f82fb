"""How often the alarm of `demur monitor` is false, and how soon it is true.

    python benchmarks/alarm.py

The promise is 5%, and the alarm is looked at after every simulated spot check. A run whose alarm
sounds during its good spell is a false alarm, and is left out of the delays.
"""

import numpy as np
import pandas as pd
from common import RESULTS, print_table

from demur.review.account.alarm import THRESHOLD, evidence

PROMISE = 0.05
N_RUNS = 1000


def first_alarms(errors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each run, the number of the check at which the alarm sounds, or infinity."""
    runs = (evidence(rng.random(len(errors)) < errors, PROMISE) >= THRESHOLD for _ in range(N_RUNS))
    return np.array([sounded.argmax() + 1 if sounded.any() else np.inf for sounded in runs])


def main() -> None:
    rng = np.random.default_rng(0)
    false = np.isfinite(first_alarms(np.full(20_000, PROMISE), rng)).mean()
    rows = [{"case": "5% for 20,000 checks", "false alarms": f"{false:.1%}"}]
    for error, n_bad in ((0.07, 10_000), (0.1, 3000), (0.2, 500)):
        for n_good in (0, 10_000):
            delays = first_alarms(np.repeat([PROMISE, error], [n_good, n_bad]), rng) - n_good
            median, slow = np.quantile(delays[delays > 0], [0.5, 0.9], method="higher")
            rows.append(
                {
                    "case": f"{error:.0%} after {n_good:,} checks at 5%",
                    "median checks to the alarm": f"{median:.0f}",
                    "90th percentile": f"{slow:.0f}",
                }
            )
    table = pd.DataFrame(rows).set_index("case").fillna("")
    table.to_csv(RESULTS / "alarm.csv")
    print_table(table)


if __name__ == "__main__":
    main()
