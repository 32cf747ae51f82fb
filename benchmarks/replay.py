"""What `renew` is worth: hotel bookings replayed in time order through the commands.

    python benchmarks/replay.py DATA [--seeds 5] [--only WORD]

The earliest rows train the first model, and the rest arrive in equal periods. After each, every
open case is answered, and `renew` runs. A review costs 2 and a mistake 10. A spot check is paid for
as a review, and the mistake that it finds is still billed, since the decision has gone out.

The table is replayed as it is, and with a synthetic shift from half way on: every booking through
an offline agent or tour operator is cancelled. It is also shuffled, so that nothing changes. A seed
sets the spot checks, the shuffle and the simulated reviewers' slips.

A stopped run resumes where it was; delete the results to start again.
"""

import argparse
import io
import logging
import shutil
import tempfile
from contextlib import chdir, redirect_stdout
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from common import RESULTS, WORK, Log, print_table

from demur.cli._app import build_app

N_HISTORY = 4000
REVIEW_PRICE, MISTAKE_PRICE = 2, 10
TARGET, HISTORY = ("--max-error", 0.1), ("--history", "history.csv")


@dataclass(frozen=True)
class Routine:
    """`options` are those of `renew`, or None if it is never run."""

    options: tuple[object, ...] | None
    n_periods: int = 48
    slip: float = 0
    tables: tuple[str, ...] = ("as it is", "shifted")


ROUTINES = {
    "never renewed": Routine(None, 1, tables=("as it is", "shifted", "shuffled")),
    "target 10%": Routine(TARGET),
    "target 10%, with history": Routine((*TARGET, *HISTORY)),
    "target 10%, reviewers slip 10%": Routine(TARGET, slip=0.1),
    "prices alone, with history, 6 periods": Routine(HISTORY, 6),
    "prices alone": Routine((), tables=("shuffled",)),
}


def demur(*arguments: object) -> None:
    """It runs in this process, which saves starting Python each time."""
    with redirect_stdout(io.StringIO()):
        build_app(arguments[0])(list(map(str, arguments)), standalone_mode=False)


def read(path: Path | str) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def bookings(data: Path, table: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    folder = data / "business" / "hotel_cancellations"
    rows = pd.concat(read(folder / f"{part}.csv.gz") for part in ("train", "test"))
    rows = rows.sort_values("arrival_date", kind="stable", ignore_index=True)
    if table == "shuffled":
        rows = rows.sample(frac=1, random_state=0, ignore_index=True)
    if table == "shifted":
        is_late = rows.index >= (N_HISTORY + len(rows)) // 2
        rows.loc[is_late & (rows.market_segment == "Offline TA/TO"), "label"] = "1"
    return rows[:N_HISTORY], rows[N_HISTORY:]


def first_model(table: str) -> Path:
    model = WORK / f"replay-{'shuffled' if table == 'shuffled' else 'in-order'}.onnx"
    if not model.exists():
        prices = ["--review-price", REVIEW_PRICE, "--mistake-price", MISTAKE_PRICE]
        demur("train", "history.csv", "--target", "label", "--preset", "fast", *prices, "-o", model)
    return model


def review(labels: pd.Series, slip: float, rng: np.random.Generator) -> int:
    """Two reviewers take turns if they slip, so that each can check the other."""
    n_reviews = 0
    for name in ["first", "second"] if slip else ["first"]:
        demur("review", "queue", "log.db", "-o", "queue.csv", "--by", name)
        queue = read("queue.csv")
        truth = labels[queue.booking].astype(int).to_numpy() if len(queue) else np.zeros(0, int)
        queue.assign(answer=truth ^ (rng.random(len(queue)) < slip)).to_csv(
            "queue.csv", index=False
        )
        if len(queue):
            demur("review", "answer", "log.db", "queue.csv", "--by", name)
        Path("queue.csv").unlink()
        n_reviews += len(queue)
    return n_reviews


def replay(data: Path, table: str, routine: Routine, seed: int) -> dict:
    history, rows = bookings(data, table)
    history.to_csv("history.csv", index=False)
    shutil.copy(first_model(table), "model.onnx")
    rng = np.random.default_rng(seed)
    rows = rows.sample(frac=1, random_state=seed) if table == "shuffled" else rows
    rows = rows.set_axis([f"S{seed}-{at}" for at in range(len(rows))])
    totals = {"rows": len(rows), "accepted": 0, "reviews": 0, "mistakes": 0}
    for index in np.array_split(rows.index, routine.n_periods):
        rows.loc[index].drop(columns="label").to_csv("new.csv", index_label="booking")
        logged = ["--log", "log.db", "--id", "booking", "--spot-check", 0.05]
        demur("score", "model.onnx", "new.csv", "-o", "scored.csv", *logged)
        accepted = read("scored.csv").set_index("booking").query("rejected == 'false'")
        totals["accepted"] += len(accepted)
        totals["mistakes"] += int((accepted.best_guess != rows.label[accepted.index]).sum())
        totals["reviews"] += review(rows.label, routine.slip, rng)
        if routine.options is not None and index[-1] != rows.index[-1]:
            demur("renew", "model.onnx", "--log", "log.db", *routine.options)
    return totals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda path: Path(path).resolve())
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", default="", help="a part of a routine's name")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    results = Log(RESULTS / "replay.csv")
    for seed, (name, routine) in product(range(options.seeds), ROUTINES.items()):
        for table in routine.tables if options.only in name else ():
            if not results.holds(routine=name, table=table, seed=seed):
                with tempfile.TemporaryDirectory() as folder, chdir(folder):
                    totals = replay(options.data, table, routine, seed)
                results.add([{"routine": name, "table": table, "seed": seed, **totals}])
    runs = results.rows.eval(
        f"error = mistakes / accepted\nshare = accepted / rows\n"
        f"bill = {REVIEW_PRICE} * reviews + {MISTAKE_PRICE} * mistakes"
    ).groupby(["routine", "table"], sort=False)
    table = runs[["error", "share", "bill"]].mean().round({"error": 3, "share": 2, "bill": 0})
    print_table(table.assign(worst_error=runs.error.max().round(3), seeds=runs.size()))


if __name__ == "__main__":
    main()
