"""How often a guarantee beside stakes, for a class or on dated rows is false, by simulation.

    python benchmarks/policies.py

Confidences are drawn as in guarantee.py. A certificate is false if its policy errs more than it
promised on 400,000 further rows. Dear rows, the second class and some days are wrong more often.
"""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd
from common import RESULTS, print_table
from guarantee import POWER, A, B

from demur import Card
from demur.assess.certifying import CannotCertify, Targets, certify
from demur.assess.days import day_correlation
from demur.assess.rows import MeasuredRows
from demur.policy.cost import rejects
from demur.policy.policy import Policy

N_SETS, N_ROWS, ROWS_A_DAY = 1000, 3000, 50
CLASSES = ["pay", "deny"]
STAKES = {"review_price": 15, "stake_column": "amount"}
KINDS = {
    "stakes": (STAKES, ["0.05"]),
    "classes": ({}, ["0.1", "deny=0.08"]),
    "dated rows": ({}, ["0.1"]),
    "dated rows, days ignored": ({}, ["0.1"]),
}


def drawn(rng: np.random.Generator, n_rows: int, kind: str) -> MeasuredRows:
    confidence, guess = rng.beta(A, B, n_rows).astype(np.float32), rng.integers(2, size=n_rows)
    stakes, days = rng.lognormal(4, 1, n_rows), np.arange(n_rows) // ROWS_A_DAY
    worse = {"stakes": 1 + (stakes > 100), "classes": 1 + guess}.get(kind)
    worse = rng.lognormal(-0.3, 0.9, days[-1] + 1)[days] if worse is None else worse
    wrong = rng.random(n_rows) > confidence ** (POWER * worse)
    rows = MeasuredRows(
        names=CLASSES,
        actual=guess ^ wrong,
        guess=guess,
        confidence=confidence,
        unfamiliar=np.zeros_like(wrong),
        hashes=rng.integers(2**63, size=n_rows, dtype=np.uint64),
        stakes=stakes if kind == "stakes" else None,
        segment_names=[],
    )
    correlation = day_correlation(wrong * confidence, days) if kind == "dated rows" else 0
    return replace(rows, days=days, day_correlation=correlation) if correlation else rows


def outcome(policy: Policy, targets: Targets, rows: MeasuredRows) -> tuple[bool, float]:
    """Whether any promise is broken on these rows, and the share that is accepted."""
    costs = np.minimum(policy.costs_at(rows.stakes), policy.ceilings(rows.guess))
    accepted = ~rejects(rows.confidence, costs)
    promises = [(accepted, targets.overall)]
    promises += [
        (accepted & (rows.guess == CLASSES.index(c)), e) for c, e in targets.by_class.items()
    ]
    return any(rows.wrong[these].mean() > error for these, error in promises), accepted.mean()


def simulate(kind: str) -> dict[str, str]:
    rng, (prices, errors) = np.random.default_rng(0), KINDS[kind]
    card = Card(
        target="y", classes=CLASSES, reject_label="reject", cost=0.1, link="softmax", **prices
    )
    targets, future = Targets.read(errors, CLASSES, 0.95, None), drawn(rng, 400_000, kind)
    outcomes, known = [], {}
    for _ in range(N_SETS):
        try:
            policy = certify(drawn(rng, N_ROWS, kind), Policy.of(card), targets, None, None)
        except CannotCertify:
            continue
        key = policy.cost, *policy.class_costs.values()
        known[key] = known.get(key) or outcome(policy, targets, future)
        outcomes.append(known[key])
    broken, accepted = np.transpose(outcomes)
    return {
        "certified": f"{len(outcomes) / N_SETS:.1%}",
        "false, of those": f"{broken.mean():.1%}",
        "accepted": f"{accepted.mean():.1%}",
    }


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    table = pd.DataFrame({kind: simulate(kind) for kind in KINDS}).T.rename_axis("promise")
    table.to_csv(RESULTS / "policies.csv")
    print_table(table)
