"""Decide rows with onnxruntime alone. It needs neither demur nor the onnx package.

python decide.py model.onnx rows.json [COST]
"""

import json
import os
import sys
from pathlib import Path

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when onnxruntime is imported

import numpy as np
import onnxruntime


def text(cell: object) -> str:
    return "" if cell is None else str(cell).strip()


def category(cell: object, known: list[str]) -> str:
    """A number or a boolean stands for the category that equals it, such as "1" for 1.0."""
    spellings = [text(cell)]
    if isinstance(cell, bool):
        spellings += [text(cell).lower(), text(cell).upper()]
    elif isinstance(cell, int | float) and cell % 1 == 0:
        spellings += [f"{cell:.0f}", f"{cell:.1f}"]
    return next((spelling for spelling in spellings if spelling in known), text(cell))


def number(cell: object, card: dict) -> float:
    return np.nan if text(cell) in card["missing_markers"] else float(text(cell))


def decide(
    session: onnxruntime.InferenceSession, card: dict, rows: list[dict], cost: float
) -> list[dict]:
    feed = {"cost": np.array([cost], np.float32)}
    if names := card["numbers"]:
        cells = [number(row[name], card) for row in rows for name in names]
        feed["numbers"] = np.array(cells, np.float64).reshape(len(rows), len(names))
    if names := card["categories"]:
        known = card["known_categories"]
        texts = [category(row[name], known[name]) for row in rows for name in names]
        feed["categories"] = np.array(texts, object).reshape(len(rows), len(names))
    outputs = session.run(["prediction", "rejected", "class_index", "confidence"], feed)
    return [
        {
            "prediction": prediction,
            "rejected": bool(rejected),
            "best_guess": card["classes"][class_index],
            "confidence": float(confidence),
        }
        for prediction, rejected, class_index, confidence in zip(*outputs, strict=True)
    ]


def main(model: str, rows: str, cost: str | None = None) -> None:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    card = json.loads(session.get_modelmeta().custom_metadata_map["demur"])
    if (card["format"], card["interface"]) != (1, "table"):
        sys.exit("This program reads format 1 with the table interface.")
    chosen = card["cost"] if cost is None else float(cost)
    for result in decide(session, card, json.loads(Path(rows).read_bytes()), chosen):
        print(json.dumps(result))


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
