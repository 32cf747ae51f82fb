"""What the service's benchmarks share: covtype's rows, and the tests' way to serve."""

import argparse
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from common import HERE, RESULTS, covtype, print_table

os.environ.setdefault("BENTOML_DO_NOT_TRACK", "True")
sys.path.insert(0, str(HERE.parent / "tests"))
from postgres import Postgres
from serving import Server, free_port, serving, started, wait_until

__all__ = ["Postgres", "Server", "free_port", "serving", "started", "wait_until"]


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path, help="a covtype model; trained if not given")
    return parser


def sample_rows(data: Path, n_rows: int) -> list[dict[str, Any]]:
    frame = pd.read_csv(covtype(data, "test"), nrows=100_000).drop(columns="label")
    return frame.sample(n_rows, random_state=0).to_dict("records")


def report(name: str, rows: Sequence[Mapping[str, object]]) -> None:
    table = pd.DataFrame(rows, dtype=object)
    table.to_csv(RESULTS / f"{name}.csv", index=False)
    print_table(table.set_index(table.columns[0]))
