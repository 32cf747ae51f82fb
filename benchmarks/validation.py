"""Whether the risk that training reports is the risk on new rows.

    python benchmarks/validation.py DATA

First on Seoul's bike rentals, where the hours of one day resemble each other; then on small samples
of two large sets, where choosing by the validation rows could flatter the estimate.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
import pandas as pd
from common import RESULTS, WORK, print_table

import demur
from demur.export import to_onnx
from demur.train import Trained, fit

COST = 0.2
N_SAMPLES = 8
N_SAMPLED_ROWS = 400


def compare(trained: Trained, rows: pd.DataFrame) -> dict[str, float]:
    """What the card says, and what happens on `rows`."""
    to_onnx(trained, WORK / "validation.onnx")
    decisions = demur.load(WORK / "validation.onnx").predict(rows)
    wrong = decisions.best_guess != rows[trained.card.target].to_numpy()
    validation = trained.card.validation
    return {
        "reported error": validation.error_rate,
        "actual error": wrong.mean(),
        "reported risk": next(each.risk for each in validation.costs if each.cost == COST),
        "actual risk": np.where(decisions.rejected, COST, wrong).mean(),
    }


def seoul(data: Path) -> dict[str, dict[str, float]]:
    """Every fifth day is kept out of training, and stands for new days."""
    table = pd.read_csv(data / "raw" / "seoul-bike.csv", encoding="cp1252")
    new = pd.factorize(table["Date"])[0] % 5 == 2
    splits = {
        "random": {"ignore": ["Date"]},
        "--group Date": {"group": "Date"},
        "--time Date": {"time": "Date"},
    }
    return {
        f"Seoul, {name}": compare(fit(table[~new], "Seasons", cost=COST, **split), table[new])
        for name, split in splits.items()
    }


def small_samples(data: Path, name: str) -> pd.Series:
    table = pd.read_csv(data / "mixed" / name / "train.csv.gz")
    samples = (table.sample(N_SAMPLED_ROWS, random_state=seed) for seed in range(N_SAMPLES))
    trials = [compare(fit(rows, "label", cost=COST), table.drop(rows.index)) for rows in samples]
    return pd.DataFrame(trials).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    logging.getLogger("demur").setLevel(logging.ERROR)
    results = seoul(data)
    for name in ("adult", "drybean"):
        results[f"{name}, {N_SAMPLED_ROWS} rows"] = dict(small_samples(data, name))
    table = pd.DataFrame(results).T.round(3).rename_axis("table")
    table.to_csv(RESULTS / "validation.csv")
    print_table(table)


if __name__ == "__main__":
    main()
