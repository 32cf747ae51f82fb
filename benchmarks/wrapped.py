"""The risk of a default LightGBM before and after `demur export`, on adult and letter.

python benchmarks/wrapped.py DATA
"""

import argparse
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
from common import COSTS, RESULTS, WORK, print_table
from lightgbm import LGBMClassifier
from onnxmltools import convert_lightgbm
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.model_selection import train_test_split

from demur.export import wrap

SETS = {"adult": "mixed/adult", "letter": "paper/letter"}
N_SPLITS = 3


def read(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame, list[int]]:
    """Training and test rows with categories as codes, as the converter needs, and their places."""
    train, test = (pd.read_csv(folder / f"{part}.csv.gz") for part in ("train", "test"))
    features = train.drop(columns="label")
    categories = features.select_dtypes(exclude="number").columns
    for name in categories:
        codes = {text: code for code, text in enumerate(sorted(train[name].dropna().unique()))}
        train[name], test[name] = train[name].map(codes), test[name].map(codes)
    return train, test, [features.columns.get_loc(name) for name in categories]


def measure(name: str, folder: Path, seed: int) -> list[dict]:
    train, test, categories = read(folder)
    train, calibration = train_test_split(
        train, test_size=0.2, stratify=train.label, random_state=seed
    )
    columns = [column for column in train if column != "label"]
    lightgbm = LGBMClassifier(n_jobs=1, verbose=-1).fit(
        train[columns].to_numpy(np.float32),
        train.label.to_numpy(object),
        categorical_feature=categories,
    )
    source, output = WORK / "lightgbm.onnx", WORK / "wrapped.onnx"
    inputs = [("input", FloatTensorType([None, len(columns)]))]
    onnx.save(convert_lightgbm(lightgbm, initial_types=inputs), source)
    model = wrap(source, output, calibration=calibration, target="label")

    probabilities = lightgbm.predict_proba(test[columns].to_numpy(np.float32))
    guess, labels = lightgbm.classes_[probabilities.argmax(axis=1)], test.label.to_numpy(object)
    wrong, results = guess != labels, []
    for cost in COSTS:
        decisions = model.predict(test, cost)
        risks = {
            "never rejecting": wrong,
            "threshold alone": np.where(probabilities.max(axis=1) > 1 - cost, wrong, cost),
            "wrapped": np.where(decisions.rejected, cost, decisions.best_guess != labels),
        }
        place = {"set": name, "seed": seed, "cost": cost}
        changed = {"changed guesses": np.sum(decisions.best_guess != guess)}
        results.append(place | {way: risk.mean() for way, risk in risks.items()} | changed)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder that docs/data.md describes")
    data = parser.parse_args().data
    results = pd.DataFrame(
        row
        for name, folder in SETS.items()
        for seed in range(N_SPLITS)
        for row in measure(name, data / folder, seed)
    )
    results.to_csv(RESULTS / "wrapped.csv", index=False, float_format="%.6g")

    ways = ["never rejecting", "threshold alone", "wrapped"]
    risks = results.melt(["set", "cost"], ways, "LightGBM").pivot_table(
        "value", ["set", "LightGBM"], "cost"
    )
    print_table(risks.map("{:.4f}".format))
    print(f"\nMost best guesses changed in one run: {results['changed guesses'].max()}")


if __name__ == "__main__":
    main()
