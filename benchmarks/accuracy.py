"""Test risk and training time of demur beside LightGBM, on every set in DATA/paper and DATA/mixed.

    python benchmarks/accuracy.py DATA --peers peers.csv --paper paper-tables.csv

It resumes from benchmarks/work/accuracy.csv; --fresh measures again.
"""

import argparse
import time
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from common import COSTS, RESULTS, WORK, Log, print_table
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from scipy.stats import gmean
from sklearn.model_selection import StratifiedKFold

import demur
from demur._losses import SWITCHABLE_LOSSES
from demur.export import to_onnx
from demur.train import fit

TARGET = "label"
RISKS = [str(cost) for cost in COSTS]
MAX_TEST_ROWS = 50_000


def risks(wrong: np.ndarray, confidence: np.ndarray) -> dict[str, float]:
    return {str(c): round(np.where(confidence > 1 - c, wrong, c).mean(), 5) for c in COSTS}


def run_demur(train: pd.DataFrame, test: pd.DataFrame, preset: str, loss: str) -> dict:
    start, start_cpu = time.perf_counter(), time.process_time()
    trained = fit(train, TARGET, preset=preset, loss=loss, device="cpu")
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - start_cpu
    path = WORK / "accuracy.onnx"
    to_onnx(trained, path)
    decisions = demur.load(path).predict(test.drop(columns=TARGET))
    printed = [each.risk for each in trained.card.validation.costs if each.cost in COSTS]
    return risks(decisions.best_guess != test[TARGET].to_numpy(), decisions.confidence) | {
        "validation": round(gmean(printed), 5),
        "seconds": round(seconds, 2),
        "cpu_seconds": round(cpu_seconds, 2),
    }


def run_lightgbm(train: pd.DataFrame, test: pd.DataFrame) -> dict:
    """Default settings on five folds, stopped early, temperature-scaled out of fold, averaged."""
    labels, classes = pd.factorize(train[TARGET], sort=True)
    both = pd.concat([train, test]).drop(columns=TARGET)
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
    both.columns = [f"x{j}" for j in range(both.shape[1])]
    x, x_test = both[: len(train)], both[len(train) :]

    start, start_cpu = time.perf_counter(), time.process_time()
    models, out_of_fold = [], np.empty((len(x), len(classes)))
    binary = len(classes) == 2
    settings = {"objective": "binary" if binary else "multiclass", "verbose": -1}
    settings["num_class"] = 1 if binary else len(classes)

    def logits(model: lightgbm.Booster, rows: pd.DataFrame) -> np.ndarray:
        raw = model.predict(rows, raw_score=True)
        return np.column_stack([0 * raw, raw]) if binary else raw

    for inside, outside in StratifiedKFold(5, shuffle=True, random_state=0).split(x, labels):
        fitted, held = (lightgbm.Dataset(x.iloc[i], labels[i]) for i in (inside, outside))
        stop = lightgbm.early_stopping(30, verbose=False)
        models.append(lightgbm.train(settings, fitted, 1000, [held], callbacks=[stop]))
        out_of_fold[outside] = logits(models[-1], x.iloc[outside])
    scale = minimize_scalar(
        lambda s: -log_softmax(s * out_of_fold, axis=1)[np.arange(len(x)), labels].mean(),
        bounds=(0.05, 5),
    ).x
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - start_cpu
    estimates = np.mean([softmax(scale * logits(m, x_test), axis=1) for m in models], axis=0)
    wrong = classes.to_numpy()[estimates.argmax(1)] != test[TARGET].to_numpy()
    timing = {"seconds": round(seconds, 2), "cpu_seconds": round(cpu_seconds, 2)}
    return risks(wrong, estimates.max(1)) | timing


def by_set(rows: pd.DataFrame) -> pd.Series:
    """The geometric mean of the risk over the costs."""
    return pd.Series(gmean(rows[RISKS], axis=1), index=rows["dataset"])


def report(rows: pd.DataFrame, model: str, peers: Path | None, paper: Path | None) -> None:
    ours, boosted = (rows[rows["model"] == name] for name in (model, "lightgbm"))
    risk = by_set(ours)
    references = {"LightGBM, this run": by_set(boosted)}
    if peers:
        table = pd.read_csv(peers)
        references["LightGBM, peers"] = by_set(table[table["peer"] == "lightgbm"])
        references["best peer"] = by_set(table).groupby("dataset").min()
    if paper:
        cells = pd.read_csv(paper).groupby(["dataset", "cost"])["risk"].min()
        references["paper's best"] = cells.groupby("dataset").agg(gmean)
    references["own validation"] = ours.set_index("dataset")["validation"]
    ratios = pd.DataFrame({f"/ {name}": risk / each for name, each in references.items()})
    ratios = ratios.loc[risk.index]
    ratios.loc["geometric mean"] = np.exp(np.log(ratios).mean())

    print(f"\n{model}: test risk at each cost, and its geometric mean over that of others")
    print_table(ours.set_index("dataset")[RISKS].map("{:.4f}".format))
    print_table(ratios.map("{:.3f}".format).replace("nan", ""))
    seconds = rows.pivot(index="dataset", columns="model", values="seconds")[[model, "lightgbm"]]
    seconds.loc["total"] = seconds.sum()
    seconds["ratio"] = seconds[model] / seconds["lightgbm"]
    print("\nSeconds of training")
    print_table(seconds.round(1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--preset", default="standard")
    parser.add_argument("--loss", default="ce", choices=SWITCHABLE_LOSSES)
    parser.add_argument("--peers", type=Path, help="CSV: dataset, peer and a column for each cost")
    parser.add_argument("--paper", type=Path, help="CSV: dataset, cost, method, risk")
    parser.add_argument(
        "--fresh", action="store_true", help="measure this model and LightGBM again"
    )
    options = parser.parse_args()
    folders = [path.parent for path in sorted(options.data.glob("*/*/train.csv.gz"))]
    if not folders:
        parser.error(f"{options.data} holds no paper/SET/train.csv.gz or mixed/SET/train.csv.gz")

    model = f"{options.preset} {options.loss}"
    runs = {
        model: lambda train, test: run_demur(train, test, options.preset, options.loss),
        "lightgbm": run_lightgbm,
    }
    log = Log(WORK / "accuracy.csv")
    if options.fresh and len(log.rows):
        log.rows = log.rows[~log.rows["model"].isin(runs)]
    for folder in folders:
        names = [name for name in runs if not log.holds(dataset=folder.name, model=name)]
        if not names:
            continue
        train, test = (
            pd.read_csv(folder / f"{part}.csv.gz", dtype={TARGET: str})
            for part in ("train", "test")
        )
        test = test.sample(min(len(test), MAX_TEST_ROWS), random_state=0)
        for name in names:
            log.add([{"dataset": folder.name, "model": name} | runs[name](train, test)])
    log.rows.to_csv(RESULTS / "accuracy.csv", index=False)
    report(log.rows, model, options.peers, options.paper)


if __name__ == "__main__":
    main()
