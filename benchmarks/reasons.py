"""How often the first reason is the true one or shap's, and what explaining costs.

python benchmarks/reasons.py DATA [--study causes|trees|exact|cost]
"""

import argparse
import time
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import shap
from common import RESULTS, WORK, print_table
from lightgbm import LGBMClassifier

import demur
from demur.export import to_onnx
from demur.sklearn import RejectingClassifier
from demur.train import fit

N_BACKGROUND = 100
TREE_SETS = ("adult", "credit", "drybean")
EXACT_COLUMNS = 8  # shap's exact method tries every subset of the columns


def synthetic(n_rows: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """15 columns and a label, and the 7 causes' Shapley values in the true log odds."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.normal(size=(n_rows, 11)).round(3)).add_prefix("x")
    rows["amount"] = rng.lognormal(5, 1, n_rows).round(2)
    for name in "region", "channel", "plan":
        rows[name] = rng.choice(list("abcde"), n_rows)
    causes = pd.DataFrame(
        {
            "x0": 1.5 * rows.x0,
            "x1": rows.x1**2 - 1,
            "x2": 3 * ((rows.x2 > 0.6745) - 0.25),
            "x3": rows.x3 * rows.x4 / 2,
            "x4": rows.x3 * rows.x4 / 2,
            "amount": 5 - np.log(rows.amount),
            "region": rows.region.map(dict(zip("abcde", [-2, -0.5, 0, 0.5, 2], strict=True))),
        }
    )
    odds = causes.sum(axis=1) + rng.logistic(size=n_rows)
    return rows.assign(label=np.where(odds > 0, "yes", "no")), causes


def trained(name: str, rows: pd.DataFrame, preset: str) -> demur.Model:
    path = WORK / f"reasons-{name}-{preset}.onnx"
    return demur.load(path) if path.exists() else to_onnx(fit(rows, "label", preset=preset), path)


def agreement(decisions: demur.Decisions, truth: pd.DataFrame) -> dict:
    sizes = truth.abs().to_numpy()
    strongest = sizes >= sizes.max(axis=1, keepdims=True)
    named = [[c.column for c in because] for because in decisions.because]
    hits = [
        [n in truth.columns[row] for n in names]
        for names, row in zip(named, strongest, strict=True)
    ]
    return {
        "rows": len(truth),
        "first agrees": np.mean([any(row[:1]) for row in hits]),
        "among three": np.mean([any(row) for row in hits]),
    }


def of_lead(values: np.ndarray, probabilities: np.ndarray, columns: pd.Index) -> pd.DataFrame:
    """From [rows, columns, classes], the values for the best class against the second."""
    second, best = probabilities.argsort(axis=1)[:, -2:].T
    rows = np.arange(len(values))
    return pd.DataFrame(values[rows, :, best] - values[rows, :, second], columns=columns)


def read(data: Path, name: str) -> list[pd.DataFrame]:
    return [pd.read_csv(data / "mixed" / name / f"{part}.csv.gz") for part in ("train", "test")]


def causes(_data: Path, preset: str) -> list[dict]:
    model, (rows, truth) = trained("synthetic", synthetic(10_000, 0)[0], preset), synthetic(2000, 1)
    return [{"case": f"synthetic, {preset}", **agreement(model.predict(rows, explain=3), truth)}]


def trees(data: Path, _preset: str) -> list[dict]:
    results = []
    for name in TREE_SETS:
        train, test = read(data, name)
        labels, test = train.pop("label"), test.drop(columns="label").sample(300, random_state=0)
        for column in train.select_dtypes(exclude="number"):  # shap's trees take numbers only
            codes = {text: code for code, text in enumerate(train[column].unique())}
            train[column], test[column] = train[column].map(codes), test[column].map(codes)
        lightgbm = LGBMClassifier(n_estimators=50, n_jobs=1, verbose=-1)
        classifier = RejectingClassifier(estimator=lightgbm).fit(train, labels)
        truth, again = (tree_values(classifier, train, test, seed) for seed in (0, 1))
        found = agreement(classifier.decide(test, explain=3), truth)
        found["shap with itself"] = np.mean(
            truth.abs().idxmax(axis=1) == again.abs().idxmax(axis=1)
        )
        results.append({"case": f"{name}, wrapped LightGBM", **found})
    return results


def tree_values(
    classifier: RejectingClassifier, train: pd.DataFrame, test: pd.DataFrame, seed: int
) -> pd.DataFrame:
    """Exact for one random background. Another background gives other values."""
    background = train.sample(N_BACKGROUND, random_state=seed)
    explainer = shap.TreeExplainer(classifier.estimator_, background)
    values = explainer.shap_values(test, check_additivity=False)
    values = values if values.ndim == 3 else np.stack([0 * values, values], axis=2)
    return of_lead(values, classifier.predict_proba(test), test.columns)


def exact(data: Path, preset: str) -> list[dict]:
    train, test = read(data, "adult")
    columns = train.columns.drop("label")[np.linspace(0, 12, EXACT_COLUMNS).round().astype(int)]
    model = trained("adult", train[[*columns, "label"]].sample(10_000, random_state=0), preset)
    test = test[columns].sample(150, random_state=0)
    both = pd.concat([train[columns].sample(N_BACKGROUND, random_state=0), test], ignore_index=True)
    # shap mixes numbers, so each cell is given to it as the number of its row.
    places = np.tile(np.arange(len(both), dtype=float)[:, None], len(columns))

    def log_probabilities(mixed: np.ndarray) -> np.ndarray:
        cells = {
            c: both[c].array.take(at) for c, at in zip(columns, mixed.T.astype(int), strict=True)
        }
        return np.log(model.predict(pd.DataFrame(cells)).probabilities)

    explainer = shap.ExactExplainer(log_probabilities, places[:N_BACKGROUND])
    values = explainer(places[N_BACKGROUND:], silent=True).values
    decisions = model.predict(test, explain=3)
    found = agreement(decisions, of_lead(values, decisions.probabilities, columns))
    return [{"case": f"adult's {EXACT_COLUMNS} columns, {preset}", **found}]


def cost(_data: Path, preset: str) -> list[dict]:
    model, rows = trained("synthetic", synthetic(10_000, 0)[0], preset), synthetic(20_000, 2)[0]
    source, output = WORK / "reasons-rows.csv", WORK / "reasons-scored.csv"
    rows.to_csv(source, index=False)
    one = rows[:1].to_dict("records")
    ways = {
        "predict": (len(rows), lambda n: model.predict(rows, explain=n)),
        "score": (len(rows), lambda n: demur.score(model, source, output, explain=n, force=True)),
        "load and predict": (1000, lambda n: deepcopy(model).predict(rows[:1000], explain=n)),
        "predict one row": (1, lambda n: [model.predict(one, explain=n) for _ in range(200)]),
    }
    return [
        {"case": f"{way}, {preset}", "rows": n, "times plain": seconds(run, 3) / seconds(run, None)}
        for way, (n, run) in ways.items()
    ]


def seconds(run: Callable[[int | None], object], n_reasons: int | None) -> float:
    """The least processor time of two runs."""
    times = []
    for _ in range(2):
        start = time.process_time()
        run(n_reasons)
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    studies = {study.__name__: study for study in (causes, trees, exact, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder that docs/data.md describes")
    parser.add_argument("--study", choices=studies, action="append", help="the default is all")
    parser.add_argument("--preset", default="fast")
    options = parser.parse_args()
    for name in options.study or studies:
        results = pd.DataFrame(studies[name](options.data, options.preset)).round(3)
        results.to_csv(RESULTS / f"reasons-{name}.csv", index=False)
        print_table(results.set_index("case"))


if __name__ == "__main__":
    main()
