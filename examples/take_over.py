"""A small model takes over the easy calls to an expensive function, such as a language model.

Call `start` once, and then `classify` on each batch. docs/language-models.md explains the loop.
"""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import demur
from demur import review
from demur.train import fit

MODEL, LOG, DECIDED = "model.onnx", "log.db", "decided.jsonl"
MAX_DISAGREEMENT, SPOT_CHECK = 0.1, 0.1


def start(history: str, target: str, **options: object) -> None:
    """Train on a table of the function's earlier answers, which are in the column `target`."""
    fit(history, target, output=MODEL, **options)


def classify(rows: list[dict], ask: Callable[[dict], str], history: str) -> dict[str, str | None]:
    """Return a class for each row's "id". `ask` takes a row as a dict, and returns its class.

    It is asked about the rejected rows and the spot checks. If it fails on a rejected row, that
    row's class is None, and the next run asks again. Give the row again to get that answer.
    """
    began = datetime.now(UTC)
    demur.score(MODEL, rows, DECIDED, log=LOG, id_column="id", spot_check=SPOT_CHECK)
    review.answer_with(LOG, ask, by="language model")
    review.decisions(LOG, DECIDED, since=began)
    demur.renew(MODEL, LOG, history=history, max_error=MAX_DISAGREEMENT)

    classes = {}
    for case in map(json.loads, Path(DECIDED).read_bytes().splitlines()):
        classes[case["id"]] = case["verdict"] or (None if case["rejected"] else case["best_guess"])
    return classes
