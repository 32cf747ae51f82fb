"""Coverage and length of 95% shortlists among rejected rows, beside MAPIE's sets.

    python benchmarks/shortlist.py DATA [--model msha_injuries.onnx]

The simulation draws eight classes from a model that is too sure of itself. On msha_injuries, the
test rows are halved at random into calibration and new rows, and all methods get the same
probabilities. MAPIE is calibrated as it usually is, on all rows, and also on the rejected only.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from common import RESULTS, WORK, print_table
from mapie.classification import SplitConformalClassifier
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin

import demur
from demur.assess.guarantee import Counts, certified_cost
from demur.export import rebuild, to_onnx
from demur.policy.cost import rejects
from demur.policy.shortlist import calibrate_shortlist, shortlist_sizes
from demur.train import fit

COVERAGE, N_SETS, N_HALVINGS = 0.95, 1000, 10


def simulated(*, tuned: bool) -> dict[str, float]:
    """`tuned` picks the cost for a 10% error on the very rows that calibrate the shortlist."""
    rng = np.random.default_rng(0)

    def draw(n_rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        scores = 4 * rng.normal(size=(n_rows, 8))
        labels = (0.8 * scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
        estimates = softmax(scores, axis=1).astype(np.float32)
        return estimates, estimates.max(axis=1), estimates[np.arange(n_rows), labels]

    new, new_confidence, new_truth = draw(20_000)
    results = []
    for _ in range(N_SETS):
        _, confidence, truth = draw(2000)
        cost = (
            certified_cost(Counts.of(confidence, truth < confidence), 0.1, 0.05) if tuned else 0.1
        )
        if cost is None:
            continue
        shortlist = calibrate_shortlist(truth[rejects(confidence, cost)], COVERAGE, cost)
        rejected = rejects(new_confidence, cost)
        covered = new_truth >= np.minimum(shortlist.min_probability, new_confidence)
        results.append((covered[rejected].mean(), shortlist_sizes(shortlist, new[rejected]).mean()))
    return dict(zip(("coverage", "mean size"), np.mean(results, axis=0), strict=True))


class Given(ClassifierMixin, BaseEstimator):
    """Its inputs are its probabilities."""

    def fit(self, probabilities: np.ndarray, _labels: object = None) -> "Given":
        self.classes_, self.n_features_in_ = (
            np.arange(probabilities.shape[1]),
            probabilities.shape[1],
        )
        return self

    def predict_proba(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities.argmax(axis=1)


def on_real_rows(model: demur.Model, table: pd.DataFrame) -> pd.DataFrame:
    table = table[table["label"].isin(model.card.classes)]
    decisions = model.predict(table)
    estimates, rejected = decisions.probabilities.astype(float), decisions.rejected
    labels = table["label"].map(model.card.classes.index).to_numpy()
    results = []
    for seed in range(N_HALVINGS):
        old = np.random.default_rng(seed).random(len(table)) < 0.5
        tuning = demur.tune(model, table[old], shortlist=COVERAGE)
        tuned = rebuild(model, WORK / "shortlist.onnx", tuning=tuning)
        measured = demur.evaluate(tuned, table[~old]).costs[0].shortlist
        results.append(("demur", measured.coverage, measured.mean_size))
        for score in "lac", "aps":
            for name, rows in ("all rows", old), ("rejected rows", old & rejected):
                mapie = SplitConformalClassifier(
                    Given().fit(estimates), COVERAGE, conformity_score=score, random_state=0
                ).conformalize(estimates[rows], labels[rows])
                sets = mapie.predict_set(estimates[~old & rejected])[1][:, :, 0]
                covered = sets[np.arange(len(sets)), labels[~old & rejected]]
                results.append((f"MAPIE {score}, {name}", covered.mean(), sets.sum(axis=1).mean()))
    frame = pd.DataFrame(results, columns=["method", "coverage", "mean size"])
    return frame.groupby("method", sort=False).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path, help="one that was trained on msha_injuries already")
    options = parser.parse_args()
    folder = options.data / "business" / "msha_injuries"
    model = (
        demur.load(options.model)
        if options.model
        else to_onnx(fit(folder / "train.csv.gz", "label"), WORK / "msha_injuries.onnx")
    )
    test = pd.read_csv(folder / "test.csv.gz", dtype=str, keep_default_na=False)
    simulations = {
        "simulated, cost 0.1": simulated(tuned=False),
        "simulated, cost tuned on the same rows": simulated(tuned=True),
    }
    table = pd.concat([pd.DataFrame(simulations).T, on_real_rows(model, test)])
    table = table.rename_axis("method").round(3)
    table.to_csv(RESULTS / "shortlist.csv")
    print_table(table)


if __name__ == "__main__":
    main()
