"""Categories in the graph. The encoder stage looks them all up."""

from demur.card.columns import Familiar
from demur.columns.kinds.category import MISSING, UNKNOWN, Category
from demur.export.graph.interface import codes
from demur.export.graph.kinds.base import RawColumns

_NO_CODE = -1


def unfamiliar(raw: RawColumns) -> list[str]:
    stage = raw.stage
    strict = [column for column in raw.of_kind(Category) if column.familiar != Familiar()]
    if not strict:
        return []
    code = codes(stage, raw.card, [column.name for column in strict])
    odd_codes = (
        [_NO_CODE if column.familiar.new_category else UNKNOWN for column in strict],
        [_NO_CODE if column.familiar.missing else MISSING for column in strict],
    )
    return [stage.any(stage.op("Equal", code, stage.integers(odd))) for odd in odd_codes]
