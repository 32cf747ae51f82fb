"""Whole processes that score covtype's test rows, CSV in and CSV out: demur, pandas, Arrow alone.

python benchmarks/score_speed.py DATA
"""

import argparse
import gzip
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
from common import RESULTS, WORK, covtype, print_table, trained

TRAIN_LIGHTGBM = """
import pickle, sys, lightgbm, pandas
rows = pandas.read_csv(sys.argv[1])
model = lightgbm.LGBMClassifier(verbose=-1).fit(rows.drop(columns="label"), rows["label"])
with open(sys.argv[2], "wb") as file:
    pickle.dump(model, file)
"""
PANDAS = """
import pickle, sys, numpy, pandas
with open(sys.argv[1], "rb") as file:
    model = pickle.load(file)
rows = pandas.read_csv(sys.argv[2])
probabilities = model.predict_proba(rows.drop(columns="label"))
rows["best_guess"] = model.classes_[probabilities.argmax(1)]
rows["confidence"] = probabilities.max(1)
rows["rejected"] = rows["confidence"] <= 0.9
rows["prediction"] = numpy.where(rows["rejected"], "reject", rows["best_guess"])
rows.to_csv(sys.argv[3], index=False)
"""
ARROW = """
import sys, pyarrow.csv
reader = pyarrow.csv.open_csv(sys.argv[1])
with pyarrow.csv.CSVWriter(sys.argv[2], reader.schema) as writer:
    for batch in reader:
        writer.write(batch)
"""
# A child's peak memory starts from its parent's, so a small process stands in between.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stderr=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
DEMUR = ["-m", "demur.cli"]


def measure(arguments: list[str | Path]) -> dict[str, float]:
    command = [sys.executable, "-c", MEASURE, sys.executable, *arguments]
    seconds, peak = subprocess.run(command, check=True, capture_output=True).stdout.split()
    return {
        "seconds": float(seconds),
        "peak MB": int(peak) / (1e6 if sys.platform == "darwin" else 1e3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    train, test = covtype(options.data, "train"), covtype(options.data, "test")
    rows, tenfold, out = WORK / "covtype.csv", WORK / "covtype-x10.csv", WORK / "scored.csv"
    text = gzip.decompress(test.read_bytes())
    rows.write_bytes(text)
    with tenfold.open("wb") as file:
        file.writelines([text, *[text.partition(b"\n")[2]] * 9])

    boosted = WORK / "covtype-lightgbm.pickle"
    if not boosted.exists():
        measure(["-c", TRAIN_LIGHTGBM, train, boosted])
    commands: dict[str, list[str | Path]] = {
        "pandas and LightGBM": ["-c", PANDAS, boosted, rows, out]
    }
    for preset in ("standard", "fast"):
        model = trained(options.data, preset)
        commands[f"demur, {preset}"] = [*DEMUR, "score", model, rows, "-o", out]
    commands["Arrow alone: read and write"] = ["-c", ARROW, rows, out]
    ten_times = [*DEMUR, "score", trained(options.data, "standard"), tenfold, "-o", out]

    runs = []
    for name, command in [
        *[*commands.items()] * options.repeats,
        ("demur, standard, 10 times the rows", ten_times),
    ]:
        out.unlink(missing_ok=True)
        os.sync()
        runs.append({"process": name} | measure(command))
    out.unlink()
    tenfold.unlink()

    table = pd.DataFrame(runs).groupby("process", sort=False).median()
    table["times faster"] = (table["seconds"].iloc[0] / table["seconds"])[:-1]
    table = table.round({"seconds": 2, "peak MB": 0, "times faster": 1})
    table.to_csv(RESULTS / "score-speed.csv")
    print_table(table.fillna(""))


if __name__ == "__main__":
    main()
