"""Throughput and latency under wrk: demur with its metrics on, beside the usual service.

Each service has one worker. A logged one is compared with demur without a log, and every other
with the usual service on as many rows.
"""

import json
import pickle
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import Any

import httpx
import pandas as pd
from common import HERE, covtype, trained
from lightgbm import LGBMClassifier
from serve_common import (
    Postgres,
    arguments,
    free_port,
    report,
    sample_rows,
    serving,
    started,
    wait_until,
)
from serve_load import Load, binary_columns, json_matrix, json_rows

Case = tuple[str, int, int]  # the service, rows a request, and connections


@contextmanager
def mlserver(program: Path, boosted: LGBMClassifier, folder: Path) -> Iterator[tuple[str, int]]:
    """The same LightGBM, inside the server's own process, which is its fastest way on few cores."""
    folder.mkdir()
    boosted.booster_.save_model(folder / "model.bst")
    ports = {f"{name}_port": free_port() for name in ("http", "grpc", "metrics")}
    settings = {"host": "127.0.0.1", "parallel_workers": 0, "debug": False, **ports}
    model = {"name": "usual", "implementation": "mlserver_lightgbm.LightGBMModel"}
    model |= {"parameters": {"uri": "./model.bst"}}
    (folder / "settings.json").write_text(json.dumps(settings))
    (folder / "model-settings.json").write_text(json.dumps(model))
    url = f"http://127.0.0.1:{ports['http_port']}/v2/models/usual"

    def is_ready() -> bool:
        assert process.poll() is None, "MLServer has stopped"
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/ready", trust_env=False).is_success
        return False

    with subprocess.Popen([program, "start", "."], cwd=folder, stdout=sys.stderr) as process:
        try:
            wait_until(is_ready)
            yield f"{url}/infer", process.pid
        finally:
            process.terminate()


def start_all(stack: ExitStack, model: Path, options: Any, work: Path) -> dict[Case, Load]:
    train = pd.read_csv(covtype(options.data, "train"))
    boosted = LGBMClassifier(verbose=-1).fit(train.drop(columns="label"), train["label"])
    pickled = work / "lightgbm.pickle"
    pickled.write_bytes(pickle.dumps(boosted))
    rows, loads = sample_rows(options.data, 1000), {}

    def add(name: str, url: str, pid: int, write: Any, *sizes: tuple[int, int]) -> None:
        for size, n_connections in sizes:
            bodies = [write(rows[at : at + size]) for at in range(0, len(rows), size)]
            loads[name, size, n_connections] = Load(url, pid, bodies, n_connections)

    bentoml = [sys.executable, "-m", "bentoml", "serve", "serve_usual:Usual", "--host", "127.0.0.1"]
    usual = stack.enter_context(started(bentoml, cwd=HERE, USUAL_MODEL=pickled))
    add("usual", f"{usual.url}/predict", usual.process.pid, json_rows, (1, 8), (100, 8))
    if options.mlserver:
        url, pid = stack.enter_context(mlserver(options.mlserver, boosted, work / "mlserver"))
        add("MLServer", url, pid, json_matrix, (1, 8), (100, 8))
    plain = stack.enter_context(serving(model))
    add("demur", f"{plain.url}/predict", plain.process.pid, json_rows, (1, 8), (100, 8), (1, 32))
    infer = f"{plain.url}/v2/models/demur/infer"
    add("demur, binary", infer, plain.process.pid, binary_columns, (100, 8))
    postgres = stack.enter_context(Postgres(durable=True))
    for name, log in {"SQLite": work / "log.db", "PostgreSQL": postgres.new_database()}.items():
        server = stack.enter_context(serving(model, "--spot-check", 0.02, DEMUR_LOG=log))
        add(f"demur, {name} log", f"{server.url}/predict", server.process.pid, json_rows, (1, 32))
    return loads


def summary(runs: dict[Case, list[dict[str, float]]]) -> list[dict[str, Any]]:
    table = []
    for (name, size, n_connections), figures in runs.items():
        middle = {key: median(run[key] for run in figures) for key in figures[0]}
        baseline = ("demur", 1, 32) if n_connections == 32 else ("usual", size, 8)
        ratio = middle["requests/s"] / median(run["requests/s"] for run in runs[baseline])
        shown = {key: round(value, 2 if "ms" in key else None) for key, value in middle.items()}
        case = {"service": name, "rows": size, "connections": n_connections}
        table.append(case | shown | {"ratio": round(ratio, 2), "to": baseline[0]})
    return table


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--mlserver", type=Path, help="that program, with mlserver-lightgbm")
    options = parser.parse_args()
    model = options.model or trained(options.data, "standard")
    runs = defaultdict(list)
    with tempfile.TemporaryDirectory() as work, ExitStack() as stack:
        loads = start_all(stack, model, options, Path(work))
        for load in {load.pid: load for load in loads.values()}.values():
            load.run(Path(work), 1)
        for _ in range(options.repeats):  # in turns, so that a busy moment falls on no one service
            for case, load in loads.items():
                runs[case].append(load.run(Path(work), options.seconds))
    report("serve-speed", summary(runs))


if __name__ == "__main__":
    main()
