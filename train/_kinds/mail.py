"""Which parts of an e-mail a model leaves out: those that its training texts hardly ever had."""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from demur.card.columns import MISSING_MARKERS
from demur.columns.kinds.base import Cells
from demur.export.graph.alone import session_on_cells
from demur.export.graph.kinds.mail import (
    BREAKS,
    LINE_CHUNKS,
    LINE_ENDS,
    MailParts,
    Vocabulary,
    write_own_text,
)

# A part that this share of the texts has is read. The model then learns what it is worth.
_USUAL_SHARE = 0.05
_MAX_TEXTS = 2000
_TEXTS_A_RUN = 512
_LEAST_KNOWN_WORDS = 3
_LEAST_UNKNOWN_SHARE = 0.4
_ODD_SHARE = 0.025  # of training's own texts, which would not count as an ordinary message
_HAS_BREAKS = re.compile(BREAKS)


def learn_mail_parts(cells: Cells) -> MailParts:
    texts = _sample(cells)
    whole = own_texts(texts, MailParts())

    def is_rare(part: MailParts) -> bool:
        return bool(np.sum(own_texts(texts, part) != whole) <= _USUAL_SHARE * len(texts))

    return MailParts(
        drops_quotations=is_rare(MailParts(drops_quotations=True)),
        drops_signatures=is_rare(MailParts(drops_signatures=True)),
    )


def with_vocabulary(parts: MailParts, cells: Cells, known: list[str]) -> MailParts:
    """Return parts that also drop unmarked signatures, if training's texts are single lines."""
    texts, is_known = _sample(cells), set(known).__contains__
    n_of_several_lines = sum(any(end in text for end in LINE_ENDS) for text in texts)
    if not known or n_of_several_lines > _USUAL_SHARE * len(texts):
        return parts
    chunks = [text.split(maxsplit=LINE_CHUNKS) for text in texts]
    n_known = np.array([sum(map(is_known, each)) for each in chunks])
    unknown_shares = 1 - n_known / np.array([max(len(each), 1) for each in chunks])
    vocabulary = Vocabulary(
        known,
        least_known=max(int(np.median(n_known)) // 2, _LEAST_KNOWN_WORDS),
        most_unknown=max(float(np.quantile(unknown_shares, 1 - _ODD_SHARE)), _LEAST_UNKNOWN_SHARE),
    )
    return replace(parts, vocabulary=vocabulary)


def own_texts(cells: Cells, parts: MailParts) -> Cells:
    """Return each cell as the model reads it, by running the nodes that will be shipped."""
    rows = [at for at, cell in enumerate(cells) if _HAS_BREAKS.search(cell)]
    if not rows:
        return cells
    session = session_on_cells(partial(write_own_text, parts=parts), "the model")
    texts = cells.copy()
    for start in range(0, len(rows), _TEXTS_A_RUN):
        some = rows[start : start + _TEXTS_A_RUN]
        (texts[some],) = session.run(None, {"cells": cells[some]})
    return texts


def _sample(cells: Cells) -> Cells:
    """Filled cells from all over the column."""
    filled = cells[[cell not in MISSING_MARKERS for cell in cells]]
    return np.random.default_rng(0).permutation(filled)[:_MAX_TEXTS]
