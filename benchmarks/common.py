"""What every benchmark shares: its folders, models, a log to resume from, and printing."""

import subprocess
import sys
from pathlib import Path

import pandas as pd

HERE = Path(__file__).parent
RESULTS = HERE / "results"
WORK = HERE / "work"
WORK.mkdir(exist_ok=True)
IMAGES = HERE.parent / "docs" / "images"

COSTS = (0.05, 0.1, 0.2, 0.3, 0.4)


def covtype(data: Path, part: str) -> Path:
    return data / "paper" / "covtype" / f"{part}.csv.gz"


def trained(data: Path, preset: str) -> Path:
    """A covtype model, which is trained once for all the benchmarks."""
    model = WORK / f"covtype-{preset}.onnx"
    if not model.exists():
        options = [covtype(data, "train"), "--target", "label", "--preset", preset, "-o", model]
        subprocess.run(
            [sys.executable, "-m", "demur.cli", "train", *options], check=True, stdout=sys.stderr
        )
    return model


class Log:
    """A CSV of finished trials. A study skips what it holds, and so resumes after a stop."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows = pd.read_csv(path) if path.exists() else pd.DataFrame()

    def holds(self, **keys: object) -> bool:
        return len(self.rows) > 0 and (self.rows[list(keys)] == pd.Series(keys)).all(axis=1).any()

    def add(self, rows: list[dict]) -> None:
        self.rows = pd.concat([self.rows, pd.DataFrame(rows)], ignore_index=True)
        partial = self.path.with_suffix(".partial")
        self.rows.to_csv(partial, index=False)
        partial.replace(self.path)


def print_table(table: pd.DataFrame) -> None:
    """Print as Markdown."""
    table = table.reset_index()
    print()
    for cells in [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]:
        print("| " + " | ".join(map(str, cells)) + " |")
