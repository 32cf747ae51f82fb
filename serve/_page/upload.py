"""A file that was dropped on the page: its rows within the limits, and its scored copy."""

from collections.abc import Mapping
from io import BytesIO
from typing import Any

from demur.batch.command import score
from demur.common.errors import InputError, check_choice
from demur.runtime.model import Model
from demur.serve._deciding.checking import check_size
from demur.serve._deciding.contract import MAX_VALUES
from demur.serve._http.bodies import MAX_BODY_BYTES, MAX_ROWS
from demur.serve._state.worker import InForce
from demur.tables.dialect import CsvFormat
from demur.tables.sources import Upload, notice_empty_rows, open_table
from demur.tables.table import Table
from demur.tables.writing import OpenFile

Query = Mapping[str, str]

_USE_SCORE = "For more, use the command `demur score`."


def read_parts(content: bytes, query: Query, now: InForce) -> list[Table]:
    """Read the file in parts, as `score` would, and stop if it unpacks to too large a table."""
    upload, tables = _upload(content, query), list[Table]()
    n_rows = n_bytes = 0
    with open_table(upload, _csv_format(query, now), expected=now.runner.reader.names) as source:
        now.runner.reader.positions(source.schema.names, source.origin)
        max_rows = min(MAX_ROWS, 2 * MAX_VALUES // len(source.schema))
        for part in source.parts:
            tables.append(table := part(()))
            n_rows, n_bytes = n_rows + len(table), n_bytes + table.cells.nbytes
            if n_rows > max_rows:
                raise InputError(f"this page takes at most {max_rows:,} rows. {_USE_SCORE}")
            if n_bytes > 2 * MAX_BODY_BYTES:
                raise InputError(
                    f"this page takes at most {MAX_BODY_BYTES >> 19} MiB of cells. {_USE_SCORE}"
                )
    if not n_rows:
        raise InputError(f"{upload.origin} has a header but no rows.")
    check_size(now.card, n_rows)
    notice_empty_rows(sum(table.n_empty for table in tables))
    return [table for table in tables if len(table)]


def scored_copy(content: bytes, query: Query, now: InForce) -> bytes:
    """Return what `score --bad-rows reject` writes, or its `--rejects`, at the cost being tried."""
    suffix, rows = query.get("suffix", "csv"), query.get("rows", "scored")
    check_choice("suffix", suffix, ("csv", "xlsx"))
    check_choice("rows", rows, ("scored", "rejected"))
    read_parts(content, query, now)
    wanted = BytesIO()
    files: list[Any] = [OpenFile(f"{rows}.{suffix}", wanted), None]
    if rows == "rejected":
        files = [OpenFile("scored.csv", BytesIO()), files[0]]
    score(
        Model(now.runner),
        _upload(content, query),
        files[0],
        rejects=files[1],
        bad_rows="reject",
        csv=_csv_format(query, now),
        **_cost_options(query, now),
    )
    return wanted.getvalue()


def _cost_options(query: Query, now: InForce) -> dict[str, Any]:
    """Return the options with which `score` decides as the page does."""
    if "cost" in query:
        try:
            return {"cost": float(query["cost"]), "reviewer_error": now.policy.reviewer_error}
        except ValueError:
            return {"cost": query["cost"]}  # which `score` refuses in the usual words
    is_stated = now.source == "put" or not now.policy.stake_in_force
    prices = {} if now.source == "card" else vars(now.policy.prices)
    return prices | {"cost": now.policy.cost if is_stated and now.source != "card" else None}


def _upload(content: bytes, query: Query) -> Upload:
    return Upload(content, query.get("name", "the file"))


def _csv_format(query: Query, now: InForce) -> CsvFormat:
    day_first = {"day": True, "month": False}.get(
        query.get("first", ""), now.runner.reader.day_first
    )
    names = [name.strip() for name in query["names"].split(",")] if "names" in query else None
    keys = ("delimiter", "decimal", "encoding", "sheet")
    stated: dict[str, Any] = {key: query.get(key) for key in keys}
    return CsvFormat(names=names, day_first=day_first, **stated)
