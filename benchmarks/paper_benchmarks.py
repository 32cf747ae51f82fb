"""Rerun the benchmark study of Ni et al. (2019), and set it beside their Tables 6, 7 and 8.

    python benchmarks/paper_benchmarks.py DATA/paper TABLES.csv

Finished trials are kept in benchmarks/work/paper-benchmarks.csv: a second run adds only what is
missing. Delete that file to start over.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from common import COSTS, IMAGES, RESULTS, WORK, Log, print_table
from matplotlib.figure import Figure
from paper_common import COLOURS, LOSSES, Trial, train

from demur.train._objectives import OBJECTIVES
from demur.train._paper.protocol import PaperSettings, candidates_for

SETS = ("vehicle", "yeast", "satimage", "covtype", "letter")
# One fixed test set of a few hundred rows would be mostly noise, so each trial draws its own.
RESPLIT = ("vehicle", "yeast")
CELL = ["dataset", "cost", "method"]
MEASURES = ["risk", "accepted_accuracy", "reject_rate"]


def run(folder: Path, name: str, n_trials: int, log: Log) -> None:
    todo = {
        method: [t for t in range(n_trials) if not log.holds(dataset=name, method=method, trial=t)]
        for method in LOSSES
    }
    if not any(todo.values()):
        return
    parts = [pd.read_csv(folder / name / f"{part}.csv.gz") for part in ("train", "test")]
    n_train = len(parts[0])
    labels, classes = pd.factorize(pd.concat([part.pop("label") for part in parts]), sort=True)
    numbers = np.concatenate([part.to_numpy(np.float32) for part in parts])
    del parts

    def split(seed: int) -> list[np.ndarray]:
        rows = np.arange(len(labels))
        order = np.random.default_rng(seed).permutation(rows) if name in RESPLIT else rows
        return np.split(order, [n_train])

    for method, seeds in todo.items():
        started = time.process_time()
        loss = LOSSES[method]
        trials = [Trial(numbers[split(seed)[0]], labels[split(seed)[0]], seed) for seed in seeds]
        candidates = candidates_for(OBJECTIVES[loss], len(classes), COSTS)
        for trained in train(trials, loss, len(classes), candidates, PaperSettings()):
            test = split(trained.trial.seed)[1]
            inputs = trained.trial.standardise(numbers[test])
            keys = {"dataset": name, "method": method, "trial": trained.trial.seed}
            log.add([keys | measure(*trained.decide(inputs, c), labels[test], c) for c in COSTS])
        print(f"{name} {method}: {time.process_time() - started:.0f} CPU s", file=sys.stderr)


def measure(accepted: np.ndarray, guesses: np.ndarray, labels: np.ndarray, cost: float) -> dict:
    right = guesses == labels
    return {
        "cost": cost,
        "risk": np.where(accepted, ~right, cost).mean(),
        "accepted_accuracy": right[accepted].mean() if accepted.any() else np.nan,
        "reject_rate": 1 - accepted.mean(),
    }


def summarise(trials: pd.DataFrame, paper: pd.DataFrame) -> pd.DataFrame:
    """Each cell's mean over the trials, beside the paper's."""
    grouped = trials.groupby(CELL)
    paper = paper.set_index(CELL)
    cells = pd.DataFrame({"trials": grouped.size()})
    for name in MEASURES:
        cells[name] = grouped[name].mean()
        cells[f"{name}_sd"] = grouped[name].std()
        cells[f"paper_{name}"] = paper[name]
    cells["risk_ratio"] = cells["risk"] / cells["paper_risk"]
    return cells.reset_index()


def report(cells: pd.DataFrame) -> None:
    logs = cells.assign(log=np.log(cells["risk_ratio"]))
    ratios = logs.pivot_table("log", "method", "dataset", margins=True, margins_name="all")
    print_table(np.exp(ratios).reindex([*LOSSES, "all"]).map("{:.2f}".format))
    middle = cells[cells["cost"] == 0.2]
    for name in MEASURES:
        pairs = middle[[name, f"paper_{name}"]].map("{:.3f}".format).agg(" / ".join, axis=1)
        table = middle.assign(pair=pairs).pivot(index="method", columns="dataset", values="pair")
        print_table(table.reindex(list(LOSSES)).rename_axis(f"{name} at 0.2, ours / paper"))
    print_table(cells.groupby("dataset")[["trials"]].min())
    print_table(cells.set_index(CELL).query("risk_ratio > 1.25")[["risk", "paper_risk"]].round(3))


def draw(cells: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(13, 5.6), layout="constrained")
    grid = figure.subplots(2, len(SETS), sharex=True, sharey="col")
    for name, column in zip(SETS, grid.T, strict=True):
        column[0].set_title(name)
        column[1].set_xlabel("cost")
        for axes, risk in zip(column, ["risk", "paper_risk"], strict=True):
            for method, colour in COLOURS.items():
                line = cells[(cells["dataset"] == name) & (cells["method"] == method)]
                axes.plot(line["cost"], line[risk], ".-", color=colour, lw=1.2, label=method)
            axes.grid(alpha=0.3)
    grid[0, 0].set_ylabel("test risk, demur")
    grid[1, 0].set_ylabel("test risk, the paper")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=7)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="holds SET/train.csv.gz and SET/test.csv.gz")
    parser.add_argument("tables", type=Path, help=f"the paper's {', '.join(CELL + MEASURES)}")
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument(
        "--sets", nargs="+", choices=SETS, default=SETS, help="the sets to train on"
    )
    options = parser.parse_args()
    torch.set_num_threads(1)

    paper = pd.read_csv(options.tables)
    if "paper_risk" in paper:  # This study's own results, which repeat the paper's figures.
        paper = paper[CELL].assign(**{name: paper[f"paper_{name}"] for name in MEASURES})
    log = Log(WORK / "paper-benchmarks.csv")
    for name in options.sets:
        run(options.data, name, options.trials, log)
    cells = summarise(log.rows, paper)
    cells.round(4).to_csv(RESULTS / "paper-benchmarks.csv", index=False)
    draw(cells).savefig(IMAGES / "paper-benchmarks.png", dpi=100)
    report(cells)


if __name__ == "__main__":
    main()
