"""What the service's benchmarks share: covtype's model and rows, and the tests' way to serve."""

import argparse
import csv
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

HERE = Path(__file__).parent
WORK, RESULTS = HERE / "work", HERE / "results"

os.environ.setdefault("BENTOML_DO_NOT_TRACK", "True")
sys.path.insert(0, str(HERE.parent / "tests"))
from serving import Server, serving, started, wait_until  # noqa: E402
from support import run_demur  # noqa: E402

__all__ = ["Server", "serving", "started", "wait_until"]


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path, help="a covtype model; trained if not given")
    return parser


def covtype(data: Path, part: str) -> Path:
    return data / "paper" / "covtype" / f"{part}.csv.gz"


def trained(data: Path, preset: str) -> Path:
    WORK.mkdir(exist_ok=True)
    model = WORK / f"covtype-{preset}.onnx"
    if not model.exists():
        train = covtype(data, "train")
        run_demur("train", train, "--target", "label", "--preset", preset, "-o", model)
    return model


def sample_rows(data: Path, n_rows: int) -> list[dict[str, Any]]:
    frame = pd.read_csv(covtype(data, "test"), nrows=100_000).drop(columns="label")
    return frame.sample(n_rows, random_state=0).to_dict("records")


def report(name: str, rows: Sequence[Mapping[str, object]]) -> None:
    with (RESULTS / f"{name}.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    for cells in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)):
        print("| " + " | ".join(map(str, cells)) + " |")
