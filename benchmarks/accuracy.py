"""Test risk and training time of demur beside LightGBM, on every set in DATA/paper and DATA/mixed.

    python benchmarks/accuracy.py DATA --peers peers.csv --paper paper-tables.csv

It resumes from benchmarks/work/accuracy.csv; --fresh measures again.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from common import RESULTS, WORK, Log, print_table
from contestants import RISKS, TARGET, run_demur, run_lightgbm
from scipy.stats import gmean

from demur.card.links import SWITCHABLE_LOSSES

MAX_TEST_ROWS = 50_000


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
    tables = (options.data.glob(f"{kind}/*/train.csv.gz") for kind in ("mixed", "paper"))
    folders = [path.parent for paths in tables for path in sorted(paths)]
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
