"""Whether the columns suit a source's trees, which show where each one's values lay in training.

A matrix has no column names, so this is all that can tell of two columns that changed places.
"""

from collections.abc import Sequence

import numpy as np

from demur.common.errors import listed, notices
from demur.export.wrapping.columns import Slot
from demur.export.wrapping.running import Feed
from demur.export.wrapping.source import SourceModel, attributes

_FEW_ROWS, _FEW_SPLITS = 100, 5
_SHARE_INSIDE = 0.1
_NO_THRESHOLD = 1e30  # LightGBM's, for a split of the missing values from the rest


def notice_misplaced(source: SourceModel, slots: Sequence[Slot], feed: Feed) -> None:
    names = [name for slot in slots for name in _misplaced(source, slot, feed)]
    if names:
        notices.warning(
            "The source splits %s at values far from those in the calibration rows, so the "
            "columns are probably in another order than in training. List them with --columns.",
            listed(names),
        )


def _misplaced(source: SourceModel, slot: Slot, feed: Feed) -> list[str]:
    splits: dict[int, list[float]] = {}
    for node in source.model.graph.node:
        if node.op_type.startswith("TreeEnsemble") and node.input[0] == slot.port.name:
            trees = attributes(node)
            lists = (trees.get(f"nodes_{key}", []) for key in ("modes", "featureids", "values"))
            for mode, at, value in zip(*lists, strict=False):
                if mode != b"LEAF" and abs(value) < _NO_THRESHOLD:
                    splits.setdefault(at, []).append(value)
    names = []
    for at, values in sorted(splits.items()):
        column, thresholds = feed[slot.port.name][:, at], np.array(values)
        present = column[~np.isnan(column)]
        if len(present) < _FEW_ROWS or len(values) < _FEW_SPLITS or np.ptp(present) == 0:
            continue
        inside = (thresholds >= present.min()) & (thresholds <= present.max())
        if inside.mean() < _SHARE_INSIDE:
            names.append(slot.columns[at])
    return names
