"""The server's side of the page at `/`: its files, and the decisions for a dropped CSV file."""

from collections.abc import Iterator
from importlib.resources import files
from io import BytesIO
from typing import Any

from demur._errors import InputError
from demur._table.cells import Vocabulary, as_text
from demur._table.csv_file import open_csv
from demur._table.dialect import CsvFormat
from demur.serve._request import check_row_count
from demur.serve._worker import InForce

_FILES = {
    "/": ("index.html", b"text/html; charset=utf-8"),
    "/static/page.css": ("page.css", b"text/css; charset=utf-8"),
    "/static/page.js": ("page.js", b"text/javascript; charset=utf-8"),
    "/static/icon.svg": ("icon.svg", b"image/svg+xml"),
}


def static_files() -> Iterator[tuple[str, bytes, bytes]]:
    """The path, media type and content of each."""
    for path, (name, media_type) in _FILES.items():
        yield path, media_type, (files("demur.serve") / "static" / name).read_bytes()


def decide_file(content: bytes, now: InForce) -> dict[str, Any]:
    """The rows of a CSV file as `demur score --bad-rows reject` reads and decides them.

    A row has its cells as typed, and its true class if the file has the target column.
    """
    runner, card = now.runner, now.runner.card
    source = open_csv(BytesIO(content), "the file", CsvFormat())
    names, rows = source.schema.names, list[dict[str, Any]]()
    positions = runner.reader.positions(names, source.origin)
    for part in source.parts:
        table = part(())
        check_row_count(len(rows) + len(table))
        inputs = runner.reader.from_table(table, keep_unreadable=True)
        decisions = runner.decide(inputs, now.cost).in_words(card)
        labels = [""] * len(table)
        if card.target in names:
            target = table.cells.column(names.index(card.target))
            labels = as_text(target, Vocabulary(card.classes)).tolist()
        columns = {
            "line": table.lines.tolist(),
            "cells": list(zip(*(table.cells[i].to_pylist() for i in positions), strict=True)),
            "label": labels,
            "best_guess": decisions.best_guess.tolist(),
            "confidence": decisions.confidence.tolist(),
            "reason": decisions.reason.tolist(),
            "detail": decisions.detail.tolist(),
        }
        rows += [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ]
    if not rows:
        raise InputError("the file has a header but no rows.")
    return {"columns": card.numbers + card.categories, "rows": rows}
