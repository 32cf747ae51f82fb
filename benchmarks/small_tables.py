"""The default blend on small cuts of larger tables, against its simplest rivals.

    python benchmarks/small_tables.py DATA

Each cut is of a table's training rows, and is measured on the other training rows. The rivals are
LightGBM and extra trees, each on five folds with a temperature.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from common import RESULTS, Log, print_table
from contestants import RISKS, TARGET, boosting, on_folds, run_demur
from scipy.stats import gmean
from sklearn.ensemble import ExtraTreesClassifier

CUTS = {"covtype": 1600, "drybean": 1600, "satimage": 1600, "adult": 3200, "bank": 1600}


def extra_trees(x: pd.DataFrame, labels: np.ndarray, *_: object) -> object:
    forest = ExtraTreesClassifier(200, random_state=0).fit(x, labels)
    return lambda rows: np.log(forest.predict_proba(rows) + 0.003)


def main(data: Path) -> None:
    log = Log(RESULTS / "small_tables.csv")
    for name, n_rows in CUTS.items():
        if log.holds(dataset=name):
            continue
        (path,) = data.glob(f"*/{name}/train.csv.gz")
        rows = pd.read_csv(path, dtype={TARGET: str}).sample(frac=1, random_state=0)[:12_000]
        train, test = rows[:n_rows], rows[n_rows:]
        x = pd.get_dummies(rows.drop(columns=TARGET)).to_numpy(float)
        rivals = {
            "lightgbm": boosting(train[TARGET].nunique(), num_threads=1),
            "forest": extra_trees,
        }
        found = {"demur": run_demur(train, test, "standard", "ce")}
        found |= {
            k: on_folds(learn, x[:n_rows], train)(x[n_rows:], test) for k, learn in rivals.items()
        }
        risks = {k: round(gmean([each[cost] for cost in RISKS]), 5) for k, each in found.items()}
        log.add([{"dataset": name, **risks, "seconds": found["demur"]["seconds"]}])
    table = log.rows.set_index("dataset")
    best = table[["lightgbm", "forest"]].min(axis=1)
    print_table(table.assign(over_best_rival=(table["demur"] / best).round(3)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
