"""How fast batch scoring logs, and how fast a log of over a million decisions answers.

    python benchmarks/log_scale.py DATA [sqlite|postgresql]

covtype's test rows are scored into one log twice: as they are, and then with an ID column. Each
command is timed as a whole process, start-up included. PostgreSQL runs on the same cores.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
from common import HERE, RESULTS, WORK, covtype, print_table, trained

from demur import review
from demur.log.store import Store
from demur.review.queues.claims import claim, count_open, settle

sys.path.append(str(HERE.parent / "tests"))
from postgres import Postgres

UNTESTED = 4  # the monitor's status, since hardly a spot check is answered here


def seconds(work: Callable[[], object], times: int = 1) -> float:
    """The median."""
    taken = []
    for _ in range(times):
        start = time.perf_counter()
        work()
        taken.append(time.perf_counter() - start)
    return sorted(taken)[times // 2]


def command(*arguments: object, times: int = 1, status: int = 0) -> float:
    def run() -> None:
        line = [sys.executable, "-m", "demur.cli", *map(str, arguments)]
        ended = subprocess.run(line, check=False, capture_output=True, text=True)
        if ended.returncode != status:
            sys.exit(f"{arguments[0]} ended with status {ended.returncode}: {ended.stderr}")

    return seconds(run, times)


def tables(data: Path) -> tuple[Path, Path]:
    plain, with_ids = WORK / "covtype-test.csv", WORK / "covtype-test-ids.csv"
    if not with_ids.exists():
        rows = pd.read_csv(covtype(data, "test"))
        rows.to_csv(plain, index=False)
        rows.rename(index="C{:07}".format).to_csv(with_ids, index_label="case")
    return plain, with_ids


def measure(data: Path, log: str, folder: Path) -> dict[str, str]:
    model, (plain, with_ids) = trained(data, "fast"), tables(data)
    scored, logging = ["-o", folder / "scored.csv"], ["--log", log, "--spot-check", 0.02]
    scoring = {
        "score with no log": command("score", model, plain, *scored),
        "score into an empty log": command("score", model, plain, *scored, *logging),
        "score with --id, into that log": command(
            "score", model, with_ids, *scored, *logging, "--id", "case"
        ),
    }
    with Store(log) as store:
        (status,) = review.monitor(store, drift=False).models

        def next_case() -> None:
            case = claim(store, "reviewer")
            settle(store, case.decision_id, case.card.classes[0], "reviewer")
            count_open(store, "reviewer")

        queue = folder / "queue.csv"
        looking = {
            "queue --limit 200": command(
                "review", "queue", log, "-o", queue, "--limit", 200, times=3
            ),
            "the same, as a Python call": seconds(lambda: review.queue(log, queue, limit=200), 3),
            "trace": command("review", "trace", log, "C0400000", times=3),
            "the next case: claim, answer, count": seconds(next_case, 9),
            "monitor": command("monitor", log, "--max-error", 0.05, status=UNTESTED),
            "queue --limit 100000": command(
                "review", "queue", log, "-o", queue, "--limit", 100_000
            ),
        }
    return {
        "decisions, and open cases": f"{status.decisions:,} and {status.backlog:,}",
        **{name: f"{status.decisions / 2 / taken:,.0f} rows/s" for name, taken in scoring.items()},
        **{name: f"{taken:.2f} s" for name, taken in looking.items()},
    }


def main(data: Path, *stores: str) -> None:
    results = RESULTS / "log-scale.csv"
    table = pd.read_csv(results, index_col="work").to_dict() if results.exists() else {}
    for store in stores or ("sqlite", "postgresql"):
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            log = str(folder / "log.db")
            if store == "postgresql":
                log = stack.enter_context(Postgres(durable=True)).new_database()
            table[store] = measure(data, log, folder)
        frame = pd.DataFrame(table).rename_axis("work")
        frame.to_csv(results)
    print_table(frame)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
