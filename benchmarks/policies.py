"""How often a guarantee beside stakes, for classes or segments or on dated rows is false.

    python benchmarks/policies.py

Confidences are drawn as in guarantee.py, and each test is planned from 1,000 validation rows. A
certificate is false if its policy errs more than it promised on 400,000 further rows. Dear rows,
the second class, the second segment and some days are wrong more often.
"""

import logging
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from common import RESULTS, print_table
from guarantee import N_VALIDATED, POWER, A, B

from demur import Card
from demur.assess.certifying import CannotCertify, Targets, certify
from demur.assess.days import day_correlation
from demur.assess.forecast import class_curves_of, curve_of
from demur.assess.rows import MeasuredRows
from demur.card.training import Validation
from demur.policy.cost import rejects
from demur.policy.policy import Policy

N_SETS, SIZES, N_FUTURE, ROWS_A_DAY = 400, (600, 3000), 400_000, 50
CLASSES, SEGMENTS = ["pay", "deny"], ["north", "south"]


@dataclass(frozen=True)
class World:
    """`day_spread` is the standard deviation of the logarithm of a day's rate of mistakes."""

    errors: tuple[str, ...] = ("0.1",)
    prices: dict[str, object] = field(default_factory=dict)
    has_segments: bool = False
    day_spread: float = 0
    knows_days: bool = True


WORLDS = {
    "stakes": World(("0.08",), {"review_price": 15, "stake_column": "amount"}),
    "classes": World(("0.12", "deny=0.1")),
    "segments": World(has_segments=True),
    "days that differ much": World(day_spread=0.9),
    "days that differ slightly": World(day_spread=0.35),
    "days that differ much, ignored": World(day_spread=0.9, knows_days=False),
}


def drawn(rng: np.random.Generator, n_rows: int, world: World) -> MeasuredRows:
    confidence = rng.beta(A, B, n_rows).astype(np.float32)
    guess, segment = rng.integers(2, size=(2, n_rows))
    stakes, days = rng.lognormal(4, 1, n_rows), np.arange(n_rows) // ROWS_A_DAY
    worse = rng.lognormal(-(world.day_spread**2) / 2, world.day_spread, days[-1] + 1)[days]
    if world.prices:
        worse *= 1 + (stakes > 100)
    if len(world.errors) > 1:
        worse *= 1 + guess
    if world.has_segments:
        worse *= 1 + segment / 2
    wrong = rng.random(n_rows) > confidence ** (POWER * worse)
    rows = MeasuredRows(
        names=CLASSES,
        actual=guess ^ wrong,
        guess=guess,
        confidence=confidence,
        unfamiliar=np.zeros_like(wrong),
        hashes=rng.integers(2**63, size=n_rows, dtype=np.uint64),
        stakes=stakes if world.prices else None,
        segment=segment if world.has_segments else None,
        segment_names=SEGMENTS if world.has_segments else [],
    )
    if not (world.day_spread and world.knows_days):
        return rows
    return replace(rows, days=days, day_correlation=day_correlation(wrong * confidence, days))


def trained(rng: np.random.Generator, world: World) -> Policy:
    card = Card(
        target="y", classes=CLASSES, reject_label="reject", cost=0.1, link="softmax", **world.prices
    )
    rows = drawn(rng, N_VALIDATED, world)
    validation = Validation(
        rows=len(rows),
        split="random",
        error_rate=rows.wrong.mean(),
        costs=[],
        curve=curve_of(rows.confidence, rows.wrong),
        class_curves=class_curves_of(rows.confidence, rows.wrong, rows.guess, card),
    )
    return Policy.of(card.replace(validation=validation))


def outcome(policy: Policy, targets: Targets, rows: MeasuredRows) -> tuple[bool, float]:
    """Whether any promise is broken on these rows, and the share that is accepted."""
    costs = np.minimum(policy.costs_at(rows.stakes), policy.ceilings(rows.guess))
    accepted = ~rejects(rows.confidence, costs)
    promises = [(slice(None), targets.overall)]
    promises += [(rows.guess == CLASSES.index(c), e) for c, e in targets.by_class.items()]
    promises += [(rows.segment == at, targets.overall) for at in range(len(rows.segment_names))]
    is_false = any(rows.wrong[these][accepted[these]].mean() > error for these, error in promises)
    return is_false, accepted.mean()


def simulate(world: World, n_rows: int) -> dict[str, str]:
    rng = np.random.default_rng(0)
    targets, future = Targets.read(world.errors, CLASSES, 0.95, None), drawn(rng, N_FUTURE, world)
    outcomes, known = [], {}
    for _ in range(N_SETS):
        try:
            policy = certify(drawn(rng, n_rows, world), trained(rng, world), targets, None, None)
        except CannotCertify:
            continue
        key = policy.cost, *policy.class_costs.values()
        known[key] = known.get(key) or outcome(policy, targets, future)
        outcomes.append(known[key])
    broken, accepted = np.transpose(outcomes)
    return {
        "certified": f"{len(outcomes) / N_SETS:.1%}",
        "false, of the runs": f"{broken.sum() / N_SETS:.1%}",
        "false, of the certificates": f"{broken.mean():.1%}",
        "accepted when certified": f"{accepted.mean():.1%}",
    }


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    results = {(name, n): simulate(world, n) for name, world in WORLDS.items() for n in SIZES}
    table = pd.DataFrame(results).T.rename_axis(["promise", "rows"])
    table.to_csv(RESULTS / "policies.csv")
    print_table(table)
