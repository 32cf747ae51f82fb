"""What a source itself chooses for rows of a table, by which a conversion can be checked."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from demur.card.schema import Card
from demur.columns.inputs import InputReader
from demur.common.files import FilePath
from demur.export.wrapping.adapter import table_feed
from demur.export.wrapping.classes import class_indices
from demur.export.wrapping.columns import assign_columns
from demur.export.wrapping.encoders import read_known
from demur.export.wrapping.rows import with_columns, with_spellings
from demur.export.wrapping.running import Runnable
from demur.export.wrapping.scores import find_scores
from demur.export.wrapping.source import open_source
from demur.tables.sources import Data, read_table


def own_choices(
    path: FilePath, rows: Data, target: str, columns: Sequence[str] | None
) -> NDArray[np.int64]:
    """The index of each row's label among the classes, which the source must name."""
    source, table = open_source(path), read_table(rows)
    reference = Runnable(source.model, source.origin, source.batch)
    found = find_scores(source, reference, None)
    slots = assign_columns(source, columns, table, target)
    known = read_known(source, slots)
    draft = Card(target=target, classes=found.labels, reject_label="", cost=0, link="softmax")
    card = with_spellings(with_columns(draft, slots, known), table)
    feed = table_feed(slots, known, card, InputReader(card).from_table(table))
    labels = reference.labels(str(found.label_output), feed)
    return class_indices(found.labels, np.array(labels, object))
