"""`demur demo`."""

import json
import shlex
import tempfile
from contextlib import chdir
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from typing import Annotated

from typer import Option

from demur.cli._app import build_app
from demur.cli._demo_tables import read_rows, write_rows, write_tables
from demur.common.errors import InputError, needs_extra, notices


def demo(
    port: Annotated[int, Option(metavar="N", min=1, help="Where to serve.")] = 3000,
    tables: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Only write the manual's tables, into an empty folder."),
    ] = None,
) -> None:
    """Run the whole loop on synthetic claims.

    It trains, prices, reviews, raises an alarm, renews and then serves.

    Example: demur demo --port 3000
    """
    if tables is not None:
        _hand_over(tables)
        return
    with needs_extra("all"):
        for library in "bentoml", "sqlalchemy", "torch":
            import_module(library)

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_tables(Path())
        _say("These insurance claims are synthetic. A review costs 15, and a mistake the amount.")
        _run(
            "train claims.csv --target outcome --review-price 15 --stake-column amount "
            "--preset fast --holdout 0.3 held-out.csv -o model.onnx"
        )
        _say("What does it save, on rows that it has not seen?")
        _run("evaluate model.onnx held-out.csv")
        _say("Promise that at most 5% of the automatic decisions are wrong.")
        _run("tune model.onnx held-out.csv --max-error 0.05 -o tuned.onnx")
        _say("March: reviewers get the rejected claims, and a fifth of the rest as spot checks.")
        _work_through("march")
        _say("April: a fraud spreads that looks like an ordinary claim.")
        _work_through("april")
        _say("renew learns from the reviewers' answers, and replaces the file.")
        _run("renew tuned.onnx --log log.db --history claims.csv")
        _say("May: the fraud goes on. How often is the renewed model wrong?")
        _score("may")
        _run("evaluate tuned.onnx may.csv")

        url = f"http://127.0.0.1:{port}"
        body = json.dumps({"rows": [_borderline_claim()], "cost": 0.05})
        print(
            f"\nTry the model at {url}, and review May's open cases at {url}/review.\n"
            "Or send this, and then again with a cost of 0.3:\n\n"
            f"curl {url}/predict -H 'Content-Type: application/json' -d {shlex.quote(body)}"
        )
        _run(f"serve tuned.onnx --log log.db --id claim --port {port}")


def _hand_over(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise InputError(f"the tables go into a new or empty folder, and {folder} holds files.")
    write_tables(folder)
    (folder / "vehicle.csv").write_bytes((files(__package__) / "vehicle.csv").read_bytes())
    notices.info(
        "Wrote vehicle.csv, and the synthetic claims.csv, march.csv, april.csv and may.csv."
    )


def _score(month: str) -> None:
    _run(f"score tuned.onnx {month}.csv -o scored.csv --log log.db --id claim --spot-check 0.2")


def _work_through(month: str) -> None:
    _score(month)
    _run("review queue log.db -o queue.csv")
    _say("The demo plays the reviewer, and answers with the true outcomes.")
    outcomes = {row["claim"]: row["outcome"] for row in read_rows(Path(f"{month}.csv"))}
    answered = [row | {"answer": outcomes[row["claim"]]} for row in read_rows(Path("queue.csv"))]
    write_rows(Path(f"{month}-answers.csv"), answered)
    _run(f"review answer log.db {month}-answers.csv")
    _run("monitor log.db")


def _borderline_claim() -> dict[str, str]:
    """One that is rejected at cost 0.05 and accepted at 0.3."""
    import demur

    rows = read_rows(Path("march.csv"))
    confidence = demur.load("tuned.onnx").predict(rows).confidence
    row = rows[int(abs(confidence - 0.83).argmin())]
    return {name: cell for name, cell in row.items() if name != "outcome"} | {"claim": "new-1"}


def _say(text: str) -> None:
    print(f"\n# {text}", end="", flush=True)


def _run(command: str) -> None:
    """Show a command and run it. The alarm's exit status does not end the demo."""
    arguments = command.split()
    print("\n$ demur", *arguments, flush=True)
    build_app(arguments[0])(arguments, prog_name="demur", standalone_mode=False)
    print(end="", flush=True)
