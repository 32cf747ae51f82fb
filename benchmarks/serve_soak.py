"""A soak of two workers: good and bad requests, cost changes and model swaps, then a killed worker.

Every answer is compared with the Python API's for the model and the cost that the answer names.
The exit status is 1 if a check fails.
"""

import http.client
import json
import random
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

from common import trained
from serve_common import Server, arguments, report, sample_rows, serving, wait_until

import demur

COSTS = (0.03, 0.05, 0.2, 0.3, 0.4)
N_CLIENTS, N_ROUNDS = 8, 50


class Soak:
    def __init__(self, server: Server, models: list[Path], rows: list[dict[str, Any]]) -> None:
        self.server, self.rows = server, rows
        loaded = [demur.load(path) for path in models]
        self.defaults = {model.content_hash: model.card.cost for model in loaded}
        self.expected = {
            (model.content_hash, cost): model.predict(rows, cost)
            for model, cost in product(loaded, {*COSTS, *self.defaults.values()})
        }

    def client(self, seed: int, n_requests: int, put: float, may_swap: bool) -> Counter[str]:
        rng, counts = random.Random(seed), Counter[str]()
        address = self.server.url.removeprefix("http://")
        with closing(http.client.HTTPConnection(address, timeout=60)) as connection:
            for _ in range(n_requests):
                size = rng.choices([1, 5, 100], [90, 9, 1])[0]
                picks = rng.sample(range(len(self.rows)), size)
                cost = rng.choice([None, rng.choice(COSTS), rng.choices(COSTS, k=size)])
                question = {"rows": [self.rows[at] for at in picks], "cost": cost}
                is_bad = rng.random() < 0.1
                path, body = spoil(question, rng) if is_bad else ("/predict", json.dumps(question))
                connection.request("POST", path, body.encode())
                response = connection.getresponse()
                answer = json.loads(response.read())
                counts.update(["requests", "bad requests"] if is_bad else ["requests"])
                if response.status >= 500:
                    counts["5xx"] += 1
                elif is_bad:
                    counts["wrong answers"] += response.status < 400 or "error" not in answer
                elif response.status != 200:
                    counts["wrong answers"] += 1
                else:
                    lapsed = may_swap and answer["cost"] == self.defaults[answer["model"]]
                    asked = cost or (answer["cost"] if lapsed else put)
                    counts["rows checked"] += size
                    counts["wrong answers"] += not self.is_right(answer, picks, asked)
        return counts

    def is_right(self, answer: dict[str, Any], picks: list[int], cost: Any) -> bool:
        costs = cost if isinstance(cost, list) else [cost] * len(picks)
        for result, at, row_cost in zip(answer["results"], picks, costs, strict=True):
            expected = self.expected[answer["model"], row_cost]
            confidence = expected.confidence[at]
            # The last bit of a confidence depends on how many rows are run together.
            is_tie = abs(confidence - (1 - row_cost)) < 1e-6
            if not (
                result["cost"] == row_cost
                and abs(result["confidence"] - confidence) < 1e-5
                and (is_tie or result["prediction"] == expected.prediction[at])
            ):
                return False
        return True


def spoil(question: dict[str, Any], rng: random.Random) -> tuple[str, str]:
    row = question["rows"][0]
    spoilt = [
        question | {"cots": 0.2},
        question | {"cost": rng.choice([True, 5, float("nan"), "0.1"])},
        {"rows": [{}]},
        {"rows": [row | {"Elevation": rng.choice([[1], "high"])}]},
    ]
    good = json.dumps(question)
    others = [("/predict", good[:-3]), ("/predict?cost=0.1", good), (f"/{rng.random()}", good)]
    return rng.choice([("/predict", json.dumps(body)) for body in spoilt] + others)


def n_files_seen(server: Server) -> float:
    return sum(n for key, n in server.metrics().items() if key[0] == "demur_model_swaps_total")


def replace(server: Server, live: Path, content: bytes) -> None:
    before = n_files_seen(server)
    live.with_suffix(".new").write_bytes(content)
    live.with_suffix(".new").replace(live)
    wait_until(lambda: n_files_seen(server) > before)


def run(soak: Soak, live: Path, models: list[Path], n_requests: int) -> dict[str, Any]:
    server, counts, megabytes = soak.server, Counter[str](), []
    with ThreadPoolExecutor(N_CLIENTS) as pool:
        for turn in range(N_ROUNDS):
            put, swaps = COSTS[turn % len(COSTS)], turn % 2 == 0
            server.http.put("/cost", json={"cost": put}).raise_for_status()
            seeds = range(turn * N_CLIENTS, (turn + 1) * N_CLIENTS)
            share = n_requests // N_ROUNDS // N_CLIENTS
            clients = [pool.submit(soak.client, seed, share, put, swaps) for seed in seeds]
            content = models[(turn // 2 + 1) % 2].read_bytes()
            replace(server, live, content if swaps else content[:1000])
            for client in clients:
                counts.update(client.result())
            megabytes.append(sum(w.memory_info().rss for w in server.workers()) / 1e6)
    metrics = server.metrics()

    # The file is now broken, and a PUT is in force. New workers must follow neither file nor card.
    before = server.predict(soak.rows[:1])
    for worker in server.workers():
        worker.kill()
    came_back = server.predict(soak.rows[:1]) == before and before["cost"] == put
    fifth = N_ROUNDS // 5
    return {
        **{key: counts[key] for key in ("requests", "bad requests", "rows checked")},
        "cost changes": N_ROUNDS,
        "model swaps": int(metrics["demur_model_swaps_total", "accepted"]),
        "broken files refused": int(metrics["demur_model_swaps_total", "refused"]),
        "5xx": counts["5xx"],
        "wrong answers": counts["wrong answers"],
        "rows in the metrics": int(metrics["demur_confidence_count",]),
        "MB in both workers, second fifth": round(median(megabytes[fifth : 2 * fifth])),
        "MB in both workers, last fifth": round(median(megabytes[-fifth:])),
        "killed workers came back with the cost and model": came_back,
    }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--other", type=Path, help="the model to swap with; trained if not given")
    parser.add_argument("--requests", type=int, default=100_000)
    options = parser.parse_args()
    models = [
        options.model or trained(options.data, "standard"),
        options.other or trained(options.data, "fast"),
    ]
    with tempfile.TemporaryDirectory() as folder:
        live = Path(folder) / "model.onnx"
        live.write_bytes(models[0].read_bytes())
        with serving(live, "--workers", 2) as server:
            soak = Soak(server, models, sample_rows(options.data, 2000))
            found = run(soak, live, models, options.requests)
    report("serve-soak", [{"check": key, "result": value} for key, value in found.items()])
    *_, early, late, came_back = found.values()
    is_counted = found["rows in the metrics"] == found["rows checked"]
    is_sound = not found["5xx"] and not found["wrong answers"] and late < 1.05 * early
    sys.exit(0 if is_sound and is_counted and came_back else 1)


if __name__ == "__main__":
    main()
