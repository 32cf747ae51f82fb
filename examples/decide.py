"""Decide rows with onnxruntime alone. It needs neither demur nor the onnx package.

python decide.py model.onnx rows.json [COST]
"""

import json
import os
import re
import sys
import unicodedata
from collections.abc import Callable
from pathlib import Path

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when onnxruntime is imported

import numpy as np
import onnxruntime

NULL_WORDS = {"NULL", "null", "None", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan"}
DIGITS = {"true": "1", "false": "0"}


def text(cell: object) -> str:
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return "" if cell is None else str(cell).strip()


def number(cell: object, card: dict, name: str) -> float:
    style = card.get("number_styles", {}).get(name, {})
    if style.get("whole") and style["largest"] == 1:
        cell = DIGITS.get(text(cell).lower(), cell)
    return np.nan if text(cell) in card["missing_markers"] else float(text(cell))


def meaning(spelling: str) -> str:
    """The same for TRUE and true, for 1.0 and 1, and for an accent in one or two characters."""
    spelling = re.sub(r"^(-?\d+)\.0+$", r"\1", re.sub(r"^'(?=[=@+-])", "", spelling))
    if spelling.lower() in DIGITS:
        return spelling.lower()
    return unicodedata.normalize("NFC", spelling)


def category_reader(card: dict, name: str) -> Callable[[dict], str]:
    """Gives a row's text for a column of `categories`: a known category, if one means the same."""
    kind = card.get("kinds", {}).get(name, {})
    if kind.get("name") in ("text", "date", "quantity"):  # the graph reads these itself
        return lambda row: raw_text(row[name], kind)
    known, had_empty = set(card["known_categories"][name]), card.get("had_empty", {}).get(name)
    by_meaning = {meaning(spelling): spelling for spelling in sorted(known, reverse=True)}
    if by_meaning.keys() <= {*NULL_WORDS, *DIGITS, *DIGITS.values()}:
        for word, digit in DIGITS.items():
            if found := by_meaning.get(word) or by_meaning.get(digit):
                by_meaning = {word: found, digit: found} | by_meaning
    if had_empty and not known & NULL_WORDS:
        by_meaning |= dict.fromkeys(NULL_WORDS, "")
    null_words = list(known & NULL_WORDS)
    for_null = null_words[0] if had_empty is False and len(null_words) == 1 else ""

    def read(row: dict) -> str:
        cell, spelling = row[name], text(row[name])
        if cell is None:
            return "" if for_null == "NA" else for_null
        if spelling in known:
            return spelling
        if type(cell) in (int, float):  # it has no spelling, so 2.5 may be "2.50"
            equal = [k for k in known if re.fullmatch(r"-?\d*\.?\d+", k) and float(k) == cell]
            spelling = equal[0] if len(equal) == 1 else spelling
        return spelling if spelling in known else by_meaning.get(meaning(spelling), spelling)

    return read


def raw_text(cell: object, kind: dict) -> str:
    return text(cell).replace(".", kind["decimal"]) if isinstance(cell, float) else text(cell)


def decide(
    session: onnxruntime.InferenceSession, card: dict, rows: list[dict], cost: float | None = None
) -> list[dict]:
    feed = {"cost": np.float32([card["cost"] if cost is None else cost])}
    if names := card["numbers"]:
        cells = [number(row[name], card, name) for row in rows for name in names]
        feed["numbers"] = np.array(cells, np.float64).reshape(len(rows), len(names))
    if names := card["categories"]:
        readers = [category_reader(card, name) for name in names]
        texts = [read(row) for row in rows for read in readers]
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
    if card["format"] > 3 or card["interface"] != "table":
        sys.exit("This program reads formats 1 to 3 with the table interface.")
    if card.get("stake_column") and "row_cost" not in [out.name for out in session.get_outputs()]:
        sys.exit("This older file does not read its stakes. Write it again with demur export.")
    chosen = None if cost is None else float(cost)
    for result in decide(session, card, json.loads(Path(rows).read_bytes()), chosen):
        print(json.dumps(result))


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
