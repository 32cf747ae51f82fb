"""Time and peak memory of the `demur train` process on generated tables, long and odd.

    python benchmarks/scale.py [long | text | odd]

The classes are drawn from known probabilities, so each risk stands beside the best possible one.
"""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from common import RESULTS, WORK, print_table

import demur

COST = 0.2
N_WORDS = 30_000
LETTERS = ["ba", "de", "fi", "go", "ku", "la", "me", "ni", "ro", "su"]


@dataclass(frozen=True)
class Shape:
    name: str
    n_rows: int
    n_columns: int
    n_classes: int = 3
    n_categories: int = 10
    n_words: int = 0


SHAPES = {
    "long": [Shape("100,000 rows", 100_000, 50), Shape("1,000,000 rows", 1_000_000, 50)],
    "text": [Shape(f"{n:,} rows", n, 8, n_words=40) for n in (50_000, 200_000)],
    "odd": [
        Shape("30 rows", 30, 6, n_categories=3),
        Shape("2,000 columns", 3000, 2000),
        Shape("200 classes", 20_000, 20, n_classes=200),
        Shape("50,000 categories", 200_000, 10, n_categories=50_000),
    ],
}


def write(shape: Shape, path: Path) -> float:
    """Write a table in which five numbers, a category and words matter. Return its Bayes risk."""
    rng = np.random.default_rng(0)
    numbers = rng.standard_normal((shape.n_rows, shape.n_columns - 1), dtype=np.float32).round(3)
    category = rng.permutation(shape.n_rows) % shape.n_categories
    signal = np.column_stack([numbers[:, :3], numbers[:, 3] * numbers[:, 4]])
    logits = 3 * signal @ rng.normal(size=(4, shape.n_classes))
    logits += rng.normal(size=(shape.n_categories, shape.n_classes))[category]
    words = rng.zipf(1.2, (shape.n_rows, shape.n_words)) % N_WORDS
    effects = np.random.default_rng(1).normal(size=(N_WORDS, shape.n_classes))
    logits += (effects * (np.arange(N_WORDS) % 10 == 9)[:, None])[words].sum(1)
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    confidence = 1 / np.exp(logits - logits.max(1, keepdims=True)).sum(1)
    columns = {f"x{j}": column for j, column in enumerate(numbers.T)}
    columns["kind"] = np.char.add("k", category.astype(str))
    if shape.n_words:
        spelt = np.array(["".join(LETTERS[int(d)] for d in str(n)) for n in range(N_WORDS)], object)
        columns["note"] = [" ".join(row).capitalize() + "." for row in spelt[words]]
    columns["label"] = np.char.add("c", labels.astype(str))
    pyarrow.csv.write_csv(pa.table(columns), path)
    return float(np.minimum(COST, 1 - confidence).mean())


def measure(shape: Shape) -> dict:
    table, model = WORK / "scale.csv", WORK / "scale.onnx"
    # A child inherits its parent's peak memory, so the table is made in a process of its own.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        bayes_risk = pool.submit(write, shape, table).result()
    command = [sys.executable, "-m", "demur.cli", "train", table, "--target", "label", "-o", model]
    command += ["--categorical", "kind", "--cost", str(COST), "--device", "cpu"]
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    seconds = time.perf_counter() - start
    table.unlink()
    if status:
        sys.exit(f"training failed on {shape.name}")
    validation = demur.load(model).card.validation
    return {
        "table": shape.name,
        "size": f"{shape.n_rows:,} x {shape.n_columns:,}",
        "seconds": round(seconds),
        "CPU seconds": round(usage.ru_utime + usage.ru_stime),
        "peak GB": round(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9, 2),
        "model MB": round(model.stat().st_size / 1e6, 1),
        "validation risk": round(next(o.risk for o in validation.costs if o.cost == COST), 4),
        "Bayes risk": round(bayes_risk, 4),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=SHAPES)
    part = parser.parse_args().part
    for name in [part] if part else SHAPES:
        table = pd.DataFrame([measure(shape) for shape in SHAPES[name]])
        table.to_csv(RESULTS / f"scale-{name}.csv", index=False)
        print_table(table.set_index("table"))


if __name__ == "__main__":
    main()
