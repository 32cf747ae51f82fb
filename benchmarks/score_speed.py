"""Whole processes that score a CSV file into a CSV file: demur beside the usual way.

python benchmarks/score_speed.py DATA [--only covtype|text|encoder|multilingual|start]
"""

import argparse
import gzip
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import RESULTS, WORK, covtype, print_table, trained

from demur.train._text_model.source import MULTILINGUAL, RECOMMENDED

TRAIN_LIGHTGBM = """
import pickle, sys, lightgbm, pandas
rows = pandas.read_csv(sys.argv[1])
model = lightgbm.LGBMClassifier(verbose=-1).fit(rows.drop(columns="label"), rows["label"])
with open(sys.argv[2], "wb") as file:
    pickle.dump(model, file)
"""
TRAIN_TFIDF = """
import pickle, sys, pandas
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
rows = pandas.read_csv(sys.argv[1])
words = make_column_transformer((TfidfVectorizer(ngram_range=(1, 2), min_df=2), "NARRATIVE"))
model = make_pipeline(words, LogisticRegression()).fit(rows.drop(columns="label"), rows["label"])
with open(sys.argv[2], "wb") as file:
    pickle.dump(model, file)
"""
TRAIN_ON_VECTORS = """
import pickle, sys, pandas
from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression
rows = pandas.read_csv(sys.argv[2])
vectors = SentenceTransformer(sys.argv[1], device="cpu").encode(list(rows["text"]))
with open(sys.argv[3], "wb") as file:
    pickle.dump(LogisticRegression(C=20, max_iter=300).fit(vectors, rows["label"]), file)
"""
SENTENCE_TRANSFORMERS = """
import pickle, sys, pandas
from sentence_transformers import SentenceTransformer
with open(sys.argv[2], "rb") as file:
    model = pickle.load(file)
rows = pandas.read_csv(sys.argv[3])
encoder = SentenceTransformer(sys.argv[1], device="cpu", local_files_only=True)
probabilities = model.predict_proba(encoder.encode(list(rows["text"])))
rows["best_guess"] = model.classes_[probabilities.argmax(1)]
rows["rejected"] = probabilities.max(1) <= 0.9
rows.to_csv(sys.argv[4], index=False)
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
as_text = dict.fromkeys(pyarrow.csv.open_csv(sys.argv[1]).schema.names, pyarrow.string())
options = pyarrow.csv.ConvertOptions(column_types=as_text)
reader = pyarrow.csv.open_csv(sys.argv[1], convert_options=options)
with pyarrow.csv.CSVWriter(sys.argv[2], reader.schema) as writer:
    for batch in reader:
        writer.write(batch)
"""
# A child's peak memory starts from its parent's, so a small process stands in between.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
DEMUR = ["-m", "demur.cli"]
XSID = "languages/xsid_from_english"
OUT = WORK / "scored.csv"
Commands = dict[str, list[str | Path]]


def measure(arguments: list[str | Path]) -> dict[str, float]:
    command = [sys.executable, "-c", MEASURE, sys.executable, *arguments]
    seconds, peak = subprocess.run(command, check=True, capture_output=True).stdout.split()
    return {
        "seconds": float(seconds),
        "peak MB": int(peak) / (1e6 if sys.platform == "darwin" else 1e3),
    }


def made(path: Path, arguments: list[str | Path]) -> Path:
    """A model, which is trained once."""
    if not path.exists():
        measure([*arguments, path])
    return path


def repeated(source: Path, n_rows: int) -> Path:
    """A file of the source's first rows, or of all of them over and over."""
    rows = pd.read_csv(source, dtype=str, keep_default_na=False, nrows=n_rows)
    path = WORK / f"{source.parent.name}-{n_rows}.csv"
    rows.iloc[np.arange(n_rows) % len(rows)].to_csv(path, index=False)
    return path


def on_covtype(data: Path) -> Commands:
    rows = WORK / "covtype.csv"
    rows.write_bytes(gzip.decompress(covtype(data, "test").read_bytes()))
    boosted = made(WORK / "covtype-lightgbm.pickle", ["-c", TRAIN_LIGHTGBM, covtype(data, "train")])
    return {
        "pandas and LightGBM": ["-c", PANDAS, boosted, rows, OUT],
        "demur": [*DEMUR, "score", trained(data, "standard"), rows, "-o", OUT],
        "demur, fast preset": [*DEMUR, "score", trained(data, "fast"), rows, "-o", OUT],
        "Arrow alone: read as text and write": ["-c", ARROW, rows, OUT],
    }


def on_text(data: Path) -> Commands:
    train, test = (data / "business/msha_injuries" / f"{n}.csv.gz" for n in ("train", "test"))
    rows = repeated(test, 500_000)
    linear = made(WORK / "msha-tfidf.pickle", ["-c", TRAIN_TFIDF, train])
    model, fast = (
        made(
            WORK / f"msha-{p}.onnx", [*DEMUR, "train", train, "--target=label", "--preset", p, "-o"]
        )
        for p in ("standard", "fast")
    )
    return {
        "pandas, TF-IDF and a logistic regression": ["-c", PANDAS, linear, rows, OUT],
        "demur": [*DEMUR, "score", model, rows, "-o", OUT],
        "demur, fast preset": [*DEMUR, "score", fast, rows, "-o", OUT],
    }


def with_encoder(encoder: str, table: str, few_rows: str, data: Path) -> Commands:
    """The linear model's training rows do not change its speed, so it takes a table of few."""
    train, test = (data / table / f"{n}.csv.gz" for n in ("train", "test"))
    name, few = train.parent.name, data / few_rows / "train.csv.gz"
    linear = made(WORK / f"{name}-minilm.pickle", ["-c", TRAIN_ON_VECTORS, encoder, few])
    training = [*DEMUR, "train", train, "--target=label", "--text-model", encoder, "-o"]
    model, usual = made(WORK / f"{name}-encoder.onnx", training), ["-c", SENTENCE_TRANSFORMERS]
    return {
        "sentence-transformers and a logistic regression": [*usual, encoder, linear, test, OUT],
        "demur": [*DEMUR, "score", model, test, "-o", OUT],
    }


def at_start(data: Path) -> Commands:
    rows = repeated(covtype(data, "test"), 100)
    return {
        "importing onnxruntime and pyarrow": ["-c", "import onnxruntime, pyarrow"],
        "demur": [*DEMUR, "score", trained(data, "standard"), rows, "-o", OUT],
    }


# What is scored, and how many rounds the medians are of.
STUDIES = {
    "covtype": (on_covtype, 3),
    "text": (on_text, 1),
    "encoder": (
        partial(with_encoder, RECOMMENDED, "messages/banking77", "messages/banking77_few"),
        3,
    ),
    "multilingual": (partial(with_encoder, MULTILINGUAL, XSID, XSID), 3),
    "start": (at_start, 11),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=STUDIES)
    parser.add_argument("--repeats", type=int)
    options = parser.parse_args()
    for study in [options.only] if options.only else STUDIES:
        prepare, n_rounds = STUDIES[study]
        runs = []
        for name, command in [*prepare(options.data).items()] * (options.repeats or n_rounds):
            os.sync()
            runs.append({"process": name} | measure(command))
            OUT.unlink(missing_ok=True)
        table = pd.DataFrame(runs).groupby("process", sort=False).median()
        table["times faster"] = table["seconds"].iloc[0] / table["seconds"]
        table = table.round({"seconds": 3, "peak MB": 0, "times faster": 2})
        table.to_csv(RESULTS / f"score-speed-{study}.csv")
        print_table(table)


if __name__ == "__main__":
    main()
