"""Request bodies for covtype's rows, and wrk to send them."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import tritonclient.http as triton

Rows = list[dict[str, Any]]

# A file of bodies has, before each, a line with its length and that of its JSON if it is binary.
_SCRIPT = """
local requests, sent = {}, 0
function init(args)
  local file = io.open(args[1], "rb")
  for line in file:lines() do
    local length, json_length = line:match("(%d+) (%d*)")
    local headers = {["Content-Type"] = "application/json"}
    if json_length ~= "" then headers = {["Inference-Header-Content-Length"] = json_length} end
    table.insert(requests, wrk.format("POST", nil, headers, file:read(tonumber(length))))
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


def json_rows(rows: Rows) -> tuple[bytes, int | None]:
    return json.dumps({"rows": rows, "cost": 0.2}).encode(), None


def binary_columns(rows: Rows) -> tuple[bytes, int | None]:
    """As Triton's client sends them. Every output comes back, probabilities included."""
    inputs = [triton.InferInput(name, [len(rows)], "FP64") for name in rows[0]]
    for tensor in inputs:
        tensor.set_data_from_numpy(np.array([row[tensor.name()] for row in rows], float))
    return triton.InferenceServerClient.generate_request_body(inputs, parameters={"cost": 0.2})


def json_matrix(rows: Rows) -> tuple[bytes, int | None]:
    data = [cell for row in rows for cell in row.values()]
    tensor = {"name": "x", "datatype": "FP64", "shape": [len(rows), len(rows[0])], "data": data}
    return json.dumps({"inputs": [tensor]}).encode(), None


@dataclass(frozen=True)
class Load:
    """Requests to the server that runs as the process `pid` and its children."""

    url: str
    pid: int
    bodies: list[tuple[bytes, int | None]]
    n_connections: int

    def run(self, work: Path, seconds: int) -> dict[str, float]:
        script, bodies = work / "post.lua", work / "bodies"
        script.write_text(_SCRIPT)
        bodies.write_bytes(
            b"".join(f"{len(body)} {n or ''}\n".encode() + body for body, n in self.bodies)
        )
        wrk = ["wrk", "-t1", f"-c{self.n_connections}", f"-d{seconds}s", "--timeout", "10s"]
        before = self._cpu_seconds()
        output = subprocess.check_output([*wrk, "-s", script, self.url, "--", bodies], text=True)
        n_requests, microseconds, p50, p99, n_errors = map(float, output.splitlines()[-1].split())
        if n_errors or not n_requests:
            sys.exit(f"requests to {self.url} failed:\n{output}")
        return {
            "requests/s": n_requests / microseconds * 1e6,
            "p50 ms": p50 / 1000,
            "p99 ms": p99 / 1000,
            "CPU ms a request": (self._cpu_seconds() - before) / n_requests * 1000,
        }

    def _cpu_seconds(self) -> float:
        server = psutil.Process(self.pid)
        return sum(sum(p.cpu_times()[:2]) for p in [server, *server.children(recursive=True)])
