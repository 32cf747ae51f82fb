"""Results as HTML tables, which is how a notebook shows them."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

MAX_ROWS = 12


def as_html(title: str, value: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> str:
    """A mapping is a table of its entries, and a list of mappings has a row for each."""
    return f"<div><strong>{escape(title)}</strong>{_html(value)}</div>"


def _html(value: Any) -> str:
    if isinstance(value, Mapping):
        entries = [(key, entry) for key, entry in value.items() if entry not in (None, [], {})]
        return _table([_head(key) + _cell(entry) for key, entry in entries])
    if isinstance(value, list | tuple):
        shown = value[:MAX_ROWS]
        more = f" and {len(value) - MAX_ROWS:,} more" if len(value) > MAX_ROWS else ""
        if not value or not isinstance(value[0], Mapping):
            return ", ".join(map(_html, shown)) + more
        keys = [key for key in value[0] if any(row[key] not in (None, [], {}) for row in shown)]
        rows = ["".join(_cell(row[key]) for key in keys) for row in shown]
        return _table(["".join(map(_head, keys)), *rows]) + more
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:,.2f}"
    return "" if value is None else escape(str(value))


def _head(key: object) -> str:
    return f"<th>{escape(str(key))}</th>"


def _cell(value: Any) -> str:
    return f"<td>{_html(value)}</td>"


def _table(rows: list[str]) -> str:
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>" if rows else ""
