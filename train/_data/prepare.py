"""From users' tables to encoded rows, and to the card as far as the tables settle it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from demur.assess.seen import fingerprints_of, training_texts
from demur.card.columns import Kind
from demur.card.links import LINKS, TIED_LINKS
from demur.card.schema import Card, choose_reject_label
from demur.card.training import Fingerprints, Period, TrainingTexts
from demur.columns.inputs import Inputs
from demur.columns.kinds import column_of, is_raw_text
from demur.columns.kinds.category import learn_categories
from demur.columns.kinds.date import Date
from demur.columns.near_copies import lowest_of_copies
from demur.columns.profile import learn_profile
from demur.common.errors import Option, notices, quoted
from demur.policy.cost import DEFAULT_COST
from demur.runtime.explain.typical import learn_typical
from demur.tables.sources import Data
from demur.tables.table import Table
from demur.train import _folds
from demur.train._data.dating import Dating, find_dating
from demur.train._data.emptying import emptied_copies
from demur.train._data.encoding import Encoding
from demur.train._data.labelled import Labelled, as_one, read_labelled, with_spellings
from demur.train._data.leaks import warn_of_leaks
from demur.train._data.pricing import with_cost
from demur.train._data.roles import assign_roles
from demur.train._data.target import find_classes
from demur.train._data.unfamiliar import Guard, validated_guard
from demur.train._kinds.base import Material
from demur.train._kinds.code import NumberCode
from demur.train._kinds.text import Words
from demur.train._rows import Indices, Rows
from demur.train.options import Options

_SAMPLE_ROWS = 512
_N_FOLDS = 5


@dataclass(frozen=True)
class Prepared:
    """`sample` is a few raw rows, on which the export is checked."""

    card: Card
    rows: Rows
    encoding: Encoding
    sample: Inputs
    guard: Guard
    left_out: dict[str, str]
    fingerprints: Fingerprints | None
    texts: TrainingTexts | None
    held_out: Table | None


def prepare(data: Data, options: Options) -> Prepared:
    tables, texts = read_labelled(data, options)
    largest = max(tables, key=len)
    target = largest.names[largest.find(str(options.target))].strip()
    classes = find_classes(largest, target, texts)
    roles = assign_roles(largest, options)
    card = Card(
        target=target,
        classes=classes,
        reject_label=choose_reject_label(classes, options.reject_label),
        numbers=roles.numbers,
        categories=roles.categories,
        known_categories={name: [] for name in roles.categories},
        kinds=roles.kinds,
        cost=DEFAULT_COST,
        cost_is_fixed=LINKS[options.loss] in TIED_LINKS,
        loss=options.loss,
        link=LINKS[options.loss],
        group=options.group,
    )
    card = with_cost(with_spellings(card, tables), largest, options)
    given = Labelled.read(tables, texts, card, options)
    card = card.model_copy(update={"data_hash": given.inputs.content_hash()})
    originals = given.first_rows(given.near_copies)
    if len(originals) < len(texts):
        notices.info(
            "Rows that are copies of another, or share its long text, stay with it in "
            "validation: %s.",
            f"{len(texts) - len(originals):,}",
        )

    dating = None
    if not (options.group or options.time or options.shuffle):
        dating = find_dating(card, given.inputs, _indices(texts, classes), originals)
        given = _kept_apart(given, dating) if dating and dating.matters else given
    held_out = None
    if options.holdout is not None:
        keys = _indices(texts, classes), given.groups, given.times
        held = _folds.holdout(*keys, options.holdout[0], options.seed)
        held_out, given = as_one(tables).filter(held), given.take(~held)
        if given.times is not None:  # the latest rows may have taken a class with them
            card = card.model_copy(update={"classes": find_classes(largest, target, given.labels)})

    inputs, labels = given.inputs, _indices(given.labels, card.classes)
    fingerprints = fingerprints_of(inputs.take(given.once), given.tables[given.once])
    card = _with_columns_learnt(card, given, labels)
    folds = _folds.folds(labels, given.groups, given.times, _N_FOLDS, options.seed)
    guard = validated_guard(card, inputs, folds)
    card = card.model_copy(update={"familiar": guard.familiar})
    units = np.arange(len(labels)) if given.copies is None else given.copies
    for_later = given.times is not None
    material = Material(card=card, inputs=inputs, labels=labels, units=units, for_later=for_later)
    encoding = Encoding.learn(material)
    codes = {e.names[0]: Kind(name="code") for e in encoding.encoders if isinstance(e, NumberCode)}
    collapses = zip(card.numbers, encoding.scaling.collapses(inputs.numbers), strict=True)
    changes = {
        "kinds": card.kinds | codes,
        "needs_float64": [name for name, collapsed in collapses if collapsed],
        "period": _period(card, inputs, options.time, dating),
        "typical": learn_typical(card, inputs),
        "profile": learn_profile(card, inputs, given.weights),
    }
    rows = _rows(encoding, given, material, options.seed)
    warn_of_leaks(material, encoding, rows.given())
    return Prepared(
        card=card.model_copy(update=changes),
        rows=rows,
        encoding=encoding,
        sample=inputs.take(np.arange(0, len(inputs), len(inputs) // _SAMPLE_ROWS + 1)),
        guard=guard,
        left_out=roles.left_out,
        fingerprints=fingerprints,
        texts=training_texts(given.text_keys, given.recurring),
        held_out=held_out,
    )


def _kept_apart(given: Labelled, dating: Dating) -> Labelled:
    """The rows with the times or the groups that their dates call for."""
    days = lowest_of_copies(dating.days, given.near_copies)
    if dating.matters == "time":
        finding, choice = "Later rows differ from earlier ones", "the latest rows"
        given = replace(given, times=days)
    else:
        finding, choice = "The rows of one day are alike", "whole days"
        given = replace(given, groups=days)
    notices.info(
        "%s, by %s. So validation and any holdout take %s. If you will decide rows of the same "
        "days as these, give %s.",
        *(finding, quoted(dating.column), choice, Option("shuffle")),
    )
    return given


def _indices(texts: NDArray[np.object_], classes: list[str]) -> Indices:
    index = {name: at for at, name in enumerate(classes)}
    return np.array([index[text] for text in texts], np.int64)


def _with_columns_learnt(card: Card, given: Labelled, labels: Indices) -> Card:
    columns = zip(card.categories, given.inputs.categories.T, strict=True)
    known = {n: [] if is_raw_text(card, n) else learn_categories(cells) for n, cells in columns}
    counts = np.bincount(labels, given.weights)
    prior = (counts / counts.sum()).tolist()
    return card.model_copy(update={"known_categories": known, "class_prior": prior})


def _period(card: Card, inputs: Inputs, time: str | None, dating: Dating | None) -> Period | None:
    """Of the column that orders the rows if that holds dates, or else of the first that does."""
    time, found = dating.column if dating else time, {}
    if dating:
        found = {"matters": dating.matters, "day_correlation": dating.day_correlation}
    for name in sorted(card.categories, key=lambda name: name != time):
        column = column_of(card, name)
        if isinstance(column, Date) and column.has_days:
            days = column.parts(inputs.categories[:, card.categories.index(name)])[0]
            if len(days := days[~np.isnan(days)].astype("datetime64[D]")):
                span = {"column": name, "first": str(days.min()), "last": str(days.max())}
                return Period.model_validate(span | found)
    return None


def _rows(encoding: Encoding, given: Labelled, material: Material, seed: int) -> Rows:
    labels = material.labels
    origins, hidden = emptied_copies(encoding.card, given.inputs, labels, seed)
    own, copies = encoding.encode(given.inputs), encoding.encode(hidden)
    index = np.concatenate([np.arange(len(labels)), origins])
    weights = None if given.weights is None else given.weights / given.weights.mean()
    return Rows(
        numbers=np.vstack([own.numbers, copies.numbers]),
        codes=np.vstack([own.codes, copies.codes]),
        terms=tuple(
            sparse.vstack(pair, "csr") for pair in zip(own.terms, copies.terms, strict=True)
        ),
        texts=None if own.texts is None else np.vstack([own.texts, np.asarray(copies.texts)]),
        n_codes=encoding.n_codes,
        labels=labels[index],
        n_classes=len(encoding.card.classes),
        groups=None if given.groups is None else given.groups[index],
        times=None if given.times is None else given.times[index],
        weights=None if weights is None else weights[index].astype(np.float32),
        origins=origins,
        repeated=np.setdiff1d(np.arange(len(labels)), material.once),
        number_codes=encoding.number_codes,
        spellings=tuple(e.spellings for e in encoding.encoders if isinstance(e, Words)),
    )
