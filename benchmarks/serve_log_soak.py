"""A soak of two replicas on one PostgreSQL log, while they are killed and the database crashes.

A client that gets no answer sends its request again, with the same Idempotency-Key, to either
replica. Then every answered row must be in the log exactly once, and no other. The exit status is
1 if a check fails.
"""

import random
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import httpx
import psutil
import psycopg
from common import trained
from serve_common import Postgres, Server, arguments, report, sample_rows, serving, wait_until

N_CLIENTS = 8


class Fleet:
    def __init__(self, stack: ExitStack, model: Path, log: str) -> None:
        self._stack, self._model, self._log = stack, model, log
        self.replicas = [self._start(), self._start()]

    def _start(self) -> Server:
        options = "--id", "case", "--spot-check", 0.02
        return self._stack.enter_context(serving(self._model, *options, DEMUR_LOG=self._log))

    def kill_worker(self, at: int) -> None:
        for worker in self.replicas[at].workers():
            worker.kill()
        wait_until(lambda: self.status(at) == 200)

    def kill_replica(self, at: int) -> None:
        parent = psutil.Process(self.replicas[at].process.pid)
        for process in [*reversed(parent.children(recursive=True)), parent]:
            process.kill()
        self.replicas[at] = self._start()

    def crash_database(self, postgres: Postgres) -> None:
        postgres.stop()
        wait_until(lambda: self.status(0) == self.status(1) == 503)
        time.sleep(1)
        postgres.start()
        wait_until(lambda: self.status(0) == self.status(1) == 200)

    def status(self, at: int) -> int | None:
        with suppress(httpx.TransportError):
            return self.replicas[at].http.get("/readyz").status_code
        return None


def client(
    seed: int, fleet: Fleet, rows: list[dict[str, Any]], stop: threading.Event
) -> tuple[set[tuple[str, str, str]], Counter[str]]:
    """Each answered row's ID, decision and best guess, and what became of the attempts."""
    rng, answered, counts = random.Random(seed), set(), Counter[str]()
    with httpx.Client(timeout=2, trust_env=False) as http:
        while not stop.is_set():
            key = f"{seed}-{counts['requests']}"
            picked = rng.sample(rows, rng.choices([1, 5, 100], [90, 9, 1])[0])
            body = {"rows": [row | {"case": f"{key}-{at}"} for at, row in enumerate(picked)]}
            counts["requests"] += 1
            while True:
                url = f"{rng.choice(fleet.replicas).url}/predict"
                try:
                    response = http.post(url, json=body, headers={"Idempotency-Key": key})
                except httpx.TransportError:
                    counts["attempts with no response"] += 1
                    continue
                if response.status_code != 503:
                    break
                counts["attempts refused with 503"] += 1
                time.sleep(0.1)
            counts["responses repeated from the log"] += "idempotent-replayed" in response.headers
            results = response.raise_for_status().json()["results"]
            for row, result in zip(body["rows"], results, strict=True):
                answered.add((row["case"], result["decision_id"], result["best_guess"]))
    return answered, counts


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--rounds", type=int, default=2, help="each has one fault of every kind")
    options = parser.parse_args()
    model = options.model or trained(options.data, "standard")
    rows, stop = sample_rows(options.data, 2000), threading.Event()
    with Postgres(durable=True) as postgres, ExitStack() as stack:
        log = postgres.new_database()
        fleet = Fleet(stack, model, log)
        with ThreadPoolExecutor(N_CLIENTS) as pool:
            clients = [pool.submit(client, seed, fleet, rows, stop) for seed in range(N_CLIENTS)]
            try:
                for turn in range(options.rounds):
                    for fault, where in [
                        (fleet.kill_worker, turn % 2),
                        (fleet.crash_database, postgres),
                        (fleet.kill_replica, 1 - turn % 2),
                    ]:
                        time.sleep(3)
                        fault(where)
            finally:
                stop.set()
        with psycopg.connect(log) as database:
            query = "SELECT case_id, decision_id, best_guess FROM demur_decisions"
            logged = database.execute(query).fetchall()

    answered = set().union(*(done.result()[0] for done in clients))
    counts = Counter[str]()
    for done in clients:
        counts.update(done.result()[1])
    faults = {
        "answered rows missing from the log": len(answered - set(logged)),
        "rows logged twice": len(logged) - len({case for case, *_ in logged}),
        "logged rows that nobody was told": len(set(logged) - answered),
    }
    kinds = "workers killed", "replicas killed", "database crashes"
    found = dict.fromkeys(kinds, options.rounds) | counts | {"rows": len(answered)} | faults
    report("serve-log-soak", [{"check": key, "result": value} for key, value in found.items()])
    sys.exit(1 if any(faults.values()) else 0)


if __name__ == "__main__":
    main()
