"""What the loop is worth: hotel bookings replayed in time order through the commands.

    python benchmarks/replay.py DATA

The earliest rows train the first model, and the rest arrive in six equal periods. After each, every
open case is answered with its true label. A review costs 2 and a mistake 10. A spot check is paid
for as a review, and the mistake that it finds is still billed, since the decision has gone out.

The table is replayed as it is, and with a synthetic shift from the fourth period on: every booking
through an offline agent or tour operator is cancelled. The model is sure of most of those rows and
their inputs do not change, so this is the kind of shift that favours spot checks.
A stopped run resumes where it was; delete the results to start again.
"""

import hashlib
import io
import sys
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
from common import RESULTS, Log, print_table

from demur.cli._app import build_app

N_HISTORY, N_PERIODS = 4000, 6
REVIEW_PRICE, MISTAKE_PRICE, PROMISE = 2, 10, 0.1
WEIGHTED = ["--weight", "weight"]
# The share of accepted rows that is spot-checked, when to retrain, and with which options.
POLICIES = {
    "never retrain": (0, "never", []),
    "retrain each period on rejections alone": (0, "always", []),
    "spot checks, retrain each period": (0.05, "always", WEIGHTED),
    "the same without weights": (0.05, "always", []),
    "spot checks, retrain on an alarm": (0.05, "alarm", WEIGHTED),
}


def demur(*arguments: object) -> int:
    """A command's exit status. It runs in this process, which saves starting Python each time."""
    with redirect_stdout(io.StringIO()):
        return build_app(arguments[0])(list(map(str, arguments)), standalone_mode=False) or 0


def read(path: Path | str) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def bookings(data: Path, shifted: bool) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
    folder = data / "business" / "hotel_cancellations"
    rows = pd.concat(read(folder / f"{part}.csv.gz") for part in ("train", "test"))
    rows = rows.sort_values("arrival_date", kind="stable", ignore_index=True)
    periods = [rows.loc[at] for at in np.array_split(rows.index[N_HISTORY:], N_PERIODS)]
    for period in periods[N_PERIODS // 2 :] if shifted else []:
        period.loc[period.market_segment == "Offline TA/TO", "label"] = "1"
    return rows[:N_HISTORY], periods


def trained(*tables: str, options: list[object]) -> str:
    """Policies that reach the same tables share one model."""
    content = b"".join(Path(table).read_bytes() for table in tables) + repr(options).encode()
    model = f"{hashlib.sha256(content).hexdigest()[:8]}.onnx"
    if not Path(model).exists():
        demur("train", *tables, *options, "-o", model)
    return model


def replay(
    history: pd.DataFrame,
    periods: list[pd.DataFrame],
    log: str,
    spot_check: float,
    retrain: str,
    options: list[str],
) -> list[dict]:
    history.to_csv("history.csv", index=False)
    prices = ["--review-price", REVIEW_PRICE, "--mistake-price", MISTAKE_PRICE]
    model = trained("history.csv", options=["--target", "label", "--preset", "fast", *prices])
    results = []
    for number, period in enumerate(periods, 1):
        period.drop(columns="label").to_csv("new.csv", index_label="booking")
        logging = ["--log", log, "--id", "booking", "--spot-check", spot_check]
        demur("score", model, "new.csv", "-o", "scored.csv", *logging)
        demur("review", "queue", log, "-o", "queue.csv")
        queue = read("queue.csv")
        queue["answer"] = period.label[queue.booking.astype(int)].to_numpy()
        queue.to_csv("queue.csv", index=False)
        demur("review", "answer", log, "queue.csv")
        Path("queue.csv").unlink()
        alarm = demur("monitor", log, "--max-error", PROMISE) == 3

        scored = read("scored.csv")
        accepted = scored.rejected == "false"
        n_wrong = int((accepted & (scored.best_guess != period.label.to_numpy())).sum())
        counts = {"rows": len(period), "accepted": int(accepted.sum()), "reviews": len(queue)}
        results.append({"period": number, **counts, "mistakes": n_wrong, "alarm": alarm})
        if number < N_PERIODS and (retrain == "always" or (retrain == "alarm" and alarm)):
            demur("review", "export", log, "-o", "answers.csv")
            model = trained("history.csv", "answers.csv", options=["--like", model, *options])
    return results


def summary(run: pd.DataFrame) -> pd.Series:
    bill = REVIEW_PRICE * run.reviews + MISTAKE_PRICE * run.mistakes
    last = run.iloc[-1]
    return pd.Series(
        {
            "bill": f"{bill.sum():,}",
            "reviews": f"{run.reviews.sum():,}",
            "mistakes": f"{run.mistakes.sum():,}",
            "last period's error": f"{last.mistakes / last.accepted:.1%}",
            "alarm after period": " ".join(map(str, run.period[run.alarm])) or "none",
        }
    )


def main(data: Path) -> None:
    results = Log(RESULTS / "replay.csv")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for table in ("as it is", "shifted"):
            history, periods = bookings(data, table == "shifted")
            for at, (policy, settings) in enumerate(POLICIES.items()):
                if not results.holds(table=table, policy=policy):
                    rows = replay(history, periods, f"{table} {at}.db", *settings)
                    results.add([{"table": table, "policy": policy, **row} for row in rows])
    print_table(results.rows.groupby(["table", "policy"], sort=False).apply(summary))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
