"""Test risk, training time and file size on tables with text, dates, units and codes.

    python benchmarks/business.py DATA --peers business-peers.csv

It reads DATA/business/SET/train.csv.gz and test.csv.gz. The two peers run on one thread, and are
told the roles that demur found. It resumes from benchmarks/work/business.csv.
"""

import argparse
import warnings
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from accuracy import by_set
from common import RESULTS, WORK, Log, print_table
from contestants import MODEL, Logits, as_logits, boosting, on_folds, run_demur, timed
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer
from skrub import TableVectorizer
from threadpoolctl import threadpool_limits

import demur
from demur.columns.kinds import column_of


def typed(rows: pd.DataFrame, card: demur.Card) -> pd.DataFrame:
    """Numbers as numbers, dates as their parts and gaps, and everything else as text."""
    columns, dates = {}, {}
    for name in card.numbers + card.categories:
        kind, cells = column_of(card, name).kind.name, rows[name]
        if kind == "date":
            dates[name] = when = pd.to_datetime(cells, errors="coerce")
            columns |= {
                f"{name} {p}": getattr(when.dt, p) for p in ("year", "month", "day", "weekday")
            }
        elif kind in ("number", "quantity"):
            columns[name] = pd.to_numeric(cells.str.extract(r"(-?[\d.]+)")[0], errors="coerce")
        else:
            columns[name] = "_" + cells if kind == "code" else cells
    for start, end in combinations(dates, 2):
        columns[f"{start} to {end}"] = (dates[end] - dates[start]).dt.days
    return pd.DataFrame(columns)


def run_skrub(train: pd.DataFrame, test: pd.DataFrame, card: demur.Card) -> dict:
    with timed(timing := {}):
        vectorizer = TableVectorizer()
        x = vectorizer.fit_transform(typed(train, card)).to_numpy(np.float32)
        measure = on_folds(boosting(len(card.classes), num_threads=1), x, train)
    return measure(vectorizer.transform(typed(test, card)).to_numpy(np.float32), test) | timing


def run_tfidf(train: pd.DataFrame, test: pd.DataFrame, card: demur.Card) -> dict:
    def learn(x: Any, labels: np.ndarray, *_: Any) -> Logits:
        model = LogisticRegression(max_iter=300).fit(x, labels)
        seen = np.eye(len(card.classes))[model.classes_]
        return lambda rows: (as_logits(model.decision_function(rows)) + 30) @ seen

    with timed(timing := {}):
        rows = typed(train, card)
        texts = [name for name in card.categories if column_of(card, name).kind.name == "text"]
        numbers = list(rows.select_dtypes("number"))
        grams = [{"ngram_range": (1, 2)}, {"analyzer": "char_wb", "ngram_range": (3, 5)}]
        vectorizer = make_column_transformer(
            *[(TfidfVectorizer(min_df=2, sublinear_tf=True, **g), n) for n in texts for g in grams],
            (make_pipeline(SimpleImputer(), QuantileTransformer(n_quantiles=200)), numbers),
            (OneHotEncoder(handle_unknown="ignore"), rows.columns.difference(texts + numbers)),
            sparse_threshold=1,
        )
        measure = on_folds(learn, vectorizer.fit_transform(rows), train)
    return measure(vectorizer.transform(typed(test, card)), test) | timing


def report(rows: pd.DataFrame, peers: Path | None) -> None:
    ours, theirs = rows[rows["model"] == "demur"], rows[rows["model"] != "demur"]
    table = pd.DataFrame({"risk": by_set(ours)})
    references = {"this run": theirs} | ({"peers": pd.read_csv(peers)} if peers else {})
    for name, each in references.items():
        table[f"/ best peer, {name}"] = table["risk"] / by_set(each).groupby("dataset").min()
    table.loc["geometric mean"] = np.exp(np.log(table).mean())
    print_table(table.round(4))
    times = ours.set_index("dataset")[["megabytes", "seconds", "cpu_seconds"]]
    times.loc["total"] = times.sum()
    print_table(times.round(2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peers", type=Path, help="CSV: dataset, peer and a column for each cost")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    log = Log(WORK / "business.csv")
    for folder in sorted(path.parent for path in options.data.glob("business/*/train.csv.gz")):
        if log.holds(dataset=folder.name, model="demur"):
            continue
        train, test = (
            pd.read_csv(folder / f"{part}.csv.gz", dtype=str, keep_default_na=False)
            for part in ("train", "test")
        )
        results = {"demur": run_demur(train, test, "standard", "ce")}
        results["demur"]["megabytes"] = round(MODEL.stat().st_size / 1e6, 2)
        card = demur.load(MODEL.replace(WORK / f"{folder.name}.onnx")).card
        with threadpool_limits(1):
            for name, run in {"skrub-lightgbm": run_skrub, "tfidf-logistic": run_tfidf}.items():
                if not log.holds(dataset=folder.name, model=name):
                    results[name] = run(train, test, card)
        log.add([{"dataset": folder.name, "model": name} | each for name, each in results.items()])
    log.rows.to_csv(RESULTS / "business.csv", index=False)
    report(log.rows, options.peers)


if __name__ == "__main__":
    main()
