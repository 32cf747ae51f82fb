"""Peak memory of `evaluate` and `tune` on a long synthetic table.

    python benchmarks/assess_memory.py [--rows 3000000] [--before CHECKOUT]

CHECKOUT is a folder from which an earlier demur imports as `demur`.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from common import RESULTS, WORK, print_table

COMMANDS = {
    "evaluate": ["evaluate"],
    "tune": ["tune", "--max-error", "0.2"],
    "evaluate, groups and segments": ["evaluate", "--group", "customer", "--by", "region"],
    "tune, groups and segments": [
        *("tune", "--max-error", "0.2", "--group", "customer", "--by", "region")
    ],
}


def write_table(path: Path, n_rows: int, seed: int) -> None:
    """In pieces, because a child process starts with the peak memory of its parent."""
    rng = np.random.default_rng(seed)
    with path.open("wb") as file:
        for start in range(0, n_rows, 50_000):
            x = rng.normal(size=(8, min(50_000, n_rows - start))).round(3)
            columns = {f"x{at}": column for at, column in enumerate(x)} | {
                "region": rng.choice(["north", "south", "east", "west"], x.shape[1]),
                "customer": (start + np.arange(x.shape[1])) // 5,
                "label": np.array(["a", "b", "c"])[
                    (3 * x[:3] + rng.gumbel(size=x[:3].shape)).argmax(0)
                ],
            }
            options = pyarrow.csv.WriteOptions(include_header=not start)
            pyarrow.csv.write_csv(pa.table(columns), file, options)


def peak_megabytes(arguments: list[object], checkout: Path | None = None) -> int:
    environment = os.environ | ({"PYTHONPATH": str(checkout)} if checkout else {})
    command = [sys.executable, "-m", "demur.cli", *map(str, arguments)]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return usage.ru_maxrss // 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3_000_000)
    parser.add_argument("--before", type=Path)
    options = parser.parse_args()
    train, model = WORK / "assess-train.csv", WORK / "assess.onnx"
    write_table(train, 2000, 0)
    recipe = ["--target", "label", "--ignore", "customer", "--preset", "paper", "-o", model]
    peak_megabytes(["train", train, *recipe], options.before)

    peaks: dict[str, dict[str, int]] = {}
    for n_rows in options.rows // 10, options.rows:
        write_table(table := WORK / "assess.csv", n_rows, 1)
        peaks[f"MB at {n_rows:,} rows"] = {
            name: peak_megabytes([command, model, table, *rest])
            for name, (command, *rest) in COMMANDS.items()
        }
    if options.before:
        peaks["MB before"] = {
            name: peak_megabytes([command, model, table, *rest], options.before)
            for name, (command, *rest) in list(COMMANDS.items())[:2]
        }
    table.unlink()
    results = pd.DataFrame(peaks).astype("Int64").rename_axis("command")
    results.to_csv(RESULTS / "assess-memory.csv")
    print_table(results)


if __name__ == "__main__":
    main()
