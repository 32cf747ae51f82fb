"""How each kind of column is written into the graph.

A kind's file has the writers of its encoders, which mirror those in `demur.train._kinds`, and its
part of the rejector's check for unfamiliar rows. Nothing here needs torch.
"""

from collections.abc import Callable
from typing import Any

from demur.export.graph.kinds import category, code, date, number, quantity
from demur.export.graph.kinds.base import DerivedTensors, RawColumns
from demur.train._kinds import text_graph as text

WRITERS: dict[str, Callable[[RawColumns, Any], DerivedTensors]] = {
    "code": code.write,
    "quantity": quantity.write,
    "date": date.write_parts,
    "gap": date.write_gap,
    "text": text.write,
}
GUARDS: list[Callable[[RawColumns], list[str]]] = [
    number.unfamiliar,
    category.unfamiliar,
    quantity.unfamiliar,
    date.unfamiliar,
]
