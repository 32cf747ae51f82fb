"""Throughput and latency under wrk: demur with its metrics on, beside the usual service."""

import json
import pickle
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any

import pandas as pd
from common import HERE, covtype, trained
from lightgbm import LGBMClassifier
from serve_common import Server, arguments, report, sample_rows, serving, started

USUAL, ONE, TWO = "usual, 1 worker", "demur, 1 worker", "demur, 2 workers"
SCRIPT = """
local requests, sent = {}, 0
function init(args)
  for body in io.lines(args[1]) do
    table.insert(requests, wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body))
  end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
function done(summary, latency)
  local e = summary.errors
  print(summary.requests, summary.duration, latency:percentile(50), latency:percentile(99),
        e.connect + e.read + e.write + e.status + e.timeout)
end
"""


def load(server: Server, script: Path, bodies: Path, seconds: int) -> dict[str, float]:
    def cpu_seconds() -> float:
        return sum(sum(worker.cpu_times()[:2]) for worker in server.workers())

    wrk = ["wrk", "-t1", "-c8", f"-d{seconds}s", "--timeout", "10s", "-s", script]
    before = cpu_seconds()
    output = subprocess.check_output([*wrk, f"{server.url}/predict", "--", bodies], text=True)
    n_requests, microseconds, p50, p99, n_errors = map(float, output.splitlines()[-1].split())
    if n_errors or not n_requests:
        sys.exit(f"requests failed:\n{output}")
    return {
        "requests/s": n_requests / microseconds * 1e6,
        "p50 ms": p50 / 1000,
        "p99 ms": p99 / 1000,
        "CPU ms a request": (cpu_seconds() - before) / n_requests * 1000,
    }


def write_bodies(path: Path, rows: list[dict[str, Any]], size: int) -> Path:
    parts = [rows[at : at + size] for at in range(0, len(rows), size)]
    path.write_text("".join(json.dumps({"rows": part, "cost": 0.2}) + "\n" for part in parts))
    return path


def measure(
    model: Path, data: Path, work: Path, seconds: int, repeats: int
) -> list[dict[str, Any]]:
    train = pd.read_csv(covtype(data, "train"))
    boosted = LGBMClassifier(verbose=-1).fit(train.drop(columns="label"), train["label"])
    pickled, script = work / "lightgbm.pickle", work / "post.lua"
    pickled.write_bytes(pickle.dumps(boosted))
    script.write_text(SCRIPT)
    rows = sample_rows(data, 1000)
    bodies = {size: write_bodies(work / f"{size}.jsonl", rows, size) for size in (1, 100)}

    bentoml = [sys.executable, "-m", "bentoml", "serve", "serve_usual:Usual", "--host", "127.0.0.1"]
    runs = defaultdict(list)
    with (
        started(bentoml, cwd=HERE, USUAL_MODEL=pickled) as usual,
        serving(model) as one,
        serving(model, "--workers", 2) as two,
    ):
        servers = {USUAL: usual, ONE: one, TWO: two}
        for server in servers.values():
            load(server, script, bodies[1], 2)
        for _ in range(repeats):  # in turns, so that a busy moment does not fall on one service
            for size, path in bodies.items():
                for name, server in servers.items():
                    runs[size, name].append(load(server, script, path, seconds))

    table = []
    for (size, name), figures in runs.items():
        middle = {key: median(run[key] for run in figures) for key in figures[0]}
        ratio = middle["requests/s"] / median(run["requests/s"] for run in runs[size, USUAL])
        shown = {key: round(value, 2 if "ms" in key else None) for key, value in middle.items()}
        table.append({"service": name, "rows": size, **shown, "times usual": round(ratio, 1)})
    return table


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    model = options.model or trained(options.data, "standard")
    with tempfile.TemporaryDirectory() as work:
        table = measure(model, options.data, Path(work), options.seconds, options.repeats)
    report("serve-speed", table)


if __name__ == "__main__":
    main()
