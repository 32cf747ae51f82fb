"""From a user's table to encoded rows, and to the card as far as the table settles it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from demur._card import Card, choose_reject_label
from demur._inputs import InputReader, Inputs
from demur._kinds.category import FIRST_KNOWN, learn_categories
from demur._labels import read_labels
from demur._losses import LINKS, TIED_LINKS
from demur._table.table import Table
from demur.train import _folds
from demur.train._encoding import Scaling, encode_categories
from demur.train._ordering import read_groups, read_times
from demur.train._roles import assign_roles
from demur.train._rows import Rows
from demur.train._target import find_classes, warn_if_mostly_reviewed
from demur.train._unfamiliar import validated_guard

_SAMPLE_ROWS = 512
_N_FOLDS = 5


@dataclass(frozen=True, kw_only=True)
class Split:
    """Which rows stay together or come later, and what share is set aside."""

    group: str | None
    time: str | None
    holdout: float | None
    seed: int


@dataclass(frozen=True)
class Prepared:
    """`sample` is a few raw rows, on which the export is checked."""

    card: Card
    rows: Rows
    scaling: Scaling
    sample: Inputs
    unfamiliar_rows: NDArray[np.bool_]
    left_out: dict[str, str]
    held_out: Table | None


def prepare(
    table: Table,
    target: str,
    stated: Mapping[str, Sequence[str]],
    split: Split,
    *,
    loss: str,
    cost: float,
    reject_label: str | None,
) -> Prepared:
    texts, labelled = read_labels(table, target)
    target = table.names[table.find(target)].strip()
    classes = find_classes(table, target, texts[labelled])
    warn_if_mostly_reviewed(table, labelled)
    table = table.filter(labelled)
    roles = assign_roles(table, target, _with_split_column(stated, split))

    index = {name: i for i, name in enumerate(classes)}
    labels = np.array([index[text] for text in texts[labelled]], np.int64)
    groups = None if split.group is None else read_groups(table, split.group)
    times = None if split.time is None else read_times(table, split.time)
    card = Card(
        target=target,
        classes=classes,
        reject_label=choose_reject_label(classes, reject_label),
        numbers=roles.numbers,
        categories=roles.categories,
        known_categories={name: [] for name in roles.categories},
        cost=cost,
        cost_is_fixed=LINKS[loss] in TIED_LINKS,
        loss=loss,
        link=LINKS[loss],
    )
    inputs = InputReader(card).from_table(table)
    card = card.model_copy(update={"data_hash": inputs.content_hash()})

    held_out = None
    if split.holdout is not None:
        held = _folds.holdout(labels, groups, times, split.holdout, split.seed)
        held_out, inputs = table.filter(held), inputs.take(~held)
        groups, times = (None if key is None else key[~held] for key in (groups, times))
        classes = find_classes(table, target, texts[labelled][~held]) if split.time else classes
        labels = np.unique(labels[~held], return_inverse=True)[1]

    scaling = Scaling.learn(inputs.numbers)
    known = [learn_categories(column) for column in inputs.categories.T]
    card = card.model_copy(
        update={"known_categories": dict(zip(card.categories, known, strict=True))}
    )
    guard = validated_guard(card, inputs, _folds.folds(labels, groups, times, _N_FOLDS, split.seed))
    collapses = zip(card.numbers, scaling.collapses(inputs.numbers), strict=True)
    card = card.model_copy(
        update={
            "classes": classes,
            "class_prior": (np.bincount(labels) / len(labels)).tolist(),
            "known_categories": dict(zip(card.categories, known, strict=True)),
            "needs_float64": [name for name, collapsed in collapses if collapsed],
            "familiar": guard.familiar,
        }
    )
    rows = Rows(
        numbers=scaling.apply(inputs.numbers),
        codes=encode_categories(card, inputs),
        n_codes=tuple(FIRST_KNOWN + len(texts) for texts in known),
        labels=labels,
        n_classes=len(classes),
        groups=groups,
        times=times,
    )
    sample = inputs.take(np.arange(0, len(inputs), len(inputs) // _SAMPLE_ROWS + 1))
    return Prepared(card, rows, scaling, sample, guard.unfamiliar_rows, roles.left_out, held_out)


def _with_split_column(
    stated: Mapping[str, Sequence[str]], split: Split
) -> Mapping[str, Sequence[str]]:
    """The group or time column is no input of the model, unless it is given a role as well."""
    name, role = (split.group, "the group") if split.time is None else (split.time, "the time")
    if name is None or any(name in columns for columns in stated.values()):
        return stated
    return {**stated, role: [name]}
