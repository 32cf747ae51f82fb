"""How well a case's amount tells whether it is a spot check, and what hiding that costs.

    python benchmarks/blind_queue.py

A model with stakes decides the demo's synthetic claims, and a reviewer takes the first 60 cases.
"Right" is the share of them that the best threshold on the amount, chosen afterwards, sorts rightly
into checks and rejections. "Always the commoner" is what guessing gets. "Small ones" are as many of
the smallest amounts as there are checks. "Saved" is what the 60 reviews are expected to save.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_table

import demur
from demur import review
from demur.cli._demo_tables import write_tables
from demur.export import to_onnx
from demur.train import fit

REVIEW_PRICE, N_TAKEN, N_TRIALS = 15, 60, 10


def first_cases(model: Path, rows: pd.DataFrame, folder: Path, *, is_behind: bool) -> pd.DataFrame:
    """Return the scored rows of the first cases in the queue."""
    log, scored, queue = folder / "log.db", folder / "scored.csv", folder / "queue.csv"
    logging = {"log": log, "id_column": "claim", "spot_check": 0.05}
    if is_behind:  # one case is answered, and then the rest of the work comes
        demur.score(model, rows[:100], scored, **logging)
        review.queue(log, queue, limit=1)
        review.answer(log, pd.read_csv(queue).assign(answer="pay"))
    demur.score(model, rows, scored, **logging)
    review.queue(log, folder / "first.csv", limit=N_TAKEN)
    return pd.read_csv(folder / "first.csv")[["decision_id"]].merge(pd.read_csv(scored))


def figures(cases: pd.DataFrame) -> dict[str, float]:
    is_check = ~cases.sort_values("amount")["rejected"].to_numpy()
    n_checks = is_check.sum()
    checks_below = np.concatenate([[0], np.cumsum(is_check)])
    rejections_above = (~is_check).sum() - (np.arange(len(cases) + 1) - checks_below)
    rejected = cases[cases["rejected"]]
    return {
        "right": (checks_below + rejections_above).max() / len(cases),
        "always the commoner": max(n_checks, len(cases) - n_checks) / len(cases),
        "small ones that are checks": is_check[:n_checks].mean(),
        "saved": (rejected["amount"] * (1 - rejected["confidence"]) - REVIEW_PRICE).sum(),
    }


def main(folder: Path) -> None:
    write_tables(folder)
    options = {"review_price": REVIEW_PRICE, "stake_column": "amount", "preset": "fast"}
    to_onnx(fit(folder / "claims.csv", "outcome", **options), model := folder / "model.onnx")
    rows = pd.concat(pd.read_csv(folder / f"{month}.csv") for month in ("march", "april", "may"))
    results = []
    for reviewers in "keep up", "are behind":
        for trial in range(N_TRIALS):
            (place := folder / f"{reviewers} {trial}").mkdir()
            renamed = rows.assign(claim=f"{trial}-" + rows["claim"])  # so other checks are drawn
            cases = first_cases(model, renamed, place, is_behind=reviewers == "are behind")
            results.append({"reviewers": reviewers, **figures(cases)})
    print_table(pd.DataFrame(results).groupby("reviewers").mean().round(2))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
