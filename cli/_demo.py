"""`demur demo`."""

import json
import shlex
import tempfile
from importlib.resources import as_file, files
from pathlib import Path
from typing import Annotated

from typer import Option

from demur._errors import needs_extra
from demur.cli._score import score
from demur.cli._train import train


def demo(
    port: Annotated[int, Option(metavar="N", min=1, help="Where to serve.")] = 3000,
) -> None:
    """Train on a bundled table, score at two costs, and serve.

    The table is Statlog's vehicle silhouettes (Siebert, Mowforth and Shepherd, Turing Institute).

    Example: demur demo --port 3000
    """
    with needs_extra("all"):
        import bentoml  # noqa: F401
        import torch  # noqa: F401
    import demur
    from demur._table.sources import read_table
    from demur.serve import run

    with (
        tempfile.TemporaryDirectory() as folder,
        as_file(files(__package__) / "vehicle.csv") as data,
    ):
        model, held_out = str(Path(folder, "model.onnx")), str(Path(folder, "held-out.csv"))
        _step("train vehicle.csv --target label --holdout 0.2 held-out.csv -o model.onnx")
        train([str(data)], "label", model, holdout=(0.2, held_out))
        for cost in 0.05, 0.3:
            _step(f"score model.onnx held-out.csv --cost {cost} -o scored.csv")
            score(model, [held_out], str(Path(folder, "scored.csv")), cost)

        loaded = demur.load(model)
        borderline = int(abs(loaded.predict(held_out).confidence - 0.83).argmin())
        cells = read_table(held_out).cells.to_pylist()[borderline]
        body = json.dumps(
            {"rows": [{name: int(cells[name]) for name in loaded.card.numbers}], "cost": 0.05}
        )
        _step(f"serve model.onnx --port {port}")
        print(
            f"Open http://127.0.0.1:{port}, or try this, and then again with a cost of 0.3:\n\n"
            f"curl http://127.0.0.1:{port}/predict -H 'Content-Type: application/json' "
            f"-d {shlex.quote(body)}\n\nCtrl-C stops the service.",
            flush=True,
        )
        run(model, port=port)


def _step(arguments: str) -> None:
    print(f"\n$ demur {arguments}", flush=True)
