"""The three ways in which a graph takes its rows.

A `table` graph takes `numbers` and `categories`, and a `numeric` one the same columns as a single
float32 matrix. `runtime/feeds.py` fills those inputs, and `export/graph/interface.py` reads them.
A `tensor` graph keeps a wrapped classifier's own inputs, so its card has no `columns`.
"""

from demur.card.schema import Card
from demur.common.errors import InputError, Option

_ARRAYS = "Embed it, or call demur.load(...).predict from Python with arrays."


def check_takes_tables(card: Card, need: str | Option | None = None, advice: str = _ARRAYS) -> None:
    """Refuse a model of tensors. `need` names what needs a table, if that is more than scoring."""
    if card.interface != "tensor":
        return
    if need is not None:
        raise InputError(need, " needs a model of a table, and this one takes tensors.")
    raise InputError(f"this model takes tensors, not a table (its interface is 'tensor'). {advice}")


def has_strings(card: Card) -> bool:
    """Whether the graph may take and give text."""
    return card.interface != "numeric"
