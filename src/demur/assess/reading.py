"""Streams a table through a model, and keeps of each row only what the figures need."""

from collections import Counter, defaultdict
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.assess.days import day_correlation
from demur.assess.independence import RowHasher, merged_groups, numbered, one_of_each, text_hashes
from demur.assess.rows import GrowingArray, MeasuredRows
from demur.assess.seen import TrainingRowsCheck
from demur.assess.statistics import Groups
from demur.columns.inputs import Inputs, notice_unknown
from demur.columns.kinds import column_of
from demur.columns.kinds.date import Date
from demur.columns.near_copies import (
    joined_groups,
    lowest_of_copies,
    near_copy_groups,
    text_keys,
)
from demur.common.errors import InputError, Option, listed, notices, quoted
from demur.policy.classes import check_retired, class_vocabulary, current_labels
from demur.policy.policy import Policy
from demur.policy.shortlist import shortlist_sizes
from demur.runtime.runner import Runner
from demur.tables.cells import Vocabulary, as_text, distinct_text
from demur.tables.dialect import CsvFormat
from demur.tables.labels import check_labelled
from demur.tables.sources import Data, notice_empty_rows, open_table
from demur.tables.table import Table, fold
from demur.tables.weights import exported_weight, read_weights, unrepresented_share

MAX_SEGMENTS = 500
_MANY_UNFAMILIAR = 0.05
_MAX_PROBABILITIES = 2_000_000  # held at one time


class MeasuringReader:
    """Reads one table.

    Args:
        target: None if no labels are needed. Every row is then kept.
        group: by default the column that grouped the training rows, if the table has it.
        weight: by default the one that `review export` wrote, if the table is such a file.
        other: a model to compare with, and its own policy.
        keep_truth: keep each row's probability of its label.
    """

    def __init__(
        self,
        runner: Runner,
        policy: Policy,
        *,
        target: str | None,
        group: str | None = None,
        by: str | None = None,
        weight: str | None = None,
        other: tuple[Runner, Policy] | None = None,
        keep_truth: bool = False,
    ) -> None:
        self._runner, self._policy, self._other = runner, policy, other
        self._target, self._by, self._keep_truth = target, by, keep_truth
        self.group, self.weight = group, weight
        self.unrepresented = 0.0  # the share of cases that a file from `review export` lacks
        period = runner.card.period
        self._dated = period.column if period and period.column in runner.card.categories else None
        self._classes = class_vocabulary(runner.card)
        self._names = {name: at for at, name in enumerate(runner.card.classes)}
        self._dropped = [name for name in runner.card.retired_classes if name not in self._names]
        self._segments: dict[str, int] = {}
        self._kept = defaultdict[str, GrowingArray](GrowingArray)
        self._text_keys = defaultdict[int, GrowingArray](GrowingArray)
        self._hasher, self._training = RowHasher(), TrainingRowsCheck(runner.card)
        self._others_training = TrainingRowsCheck((other[0] if other else runner).card)
        self.has_training_rows = False
        self._unknown = Counter[str]()
        self._has_label, self._labelled, self._oddity = GrowingArray(), GrowingArray(), ""

    @property
    def labelled(self) -> NDArray[np.bool_]:
        """Which rows of the table were kept."""
        return self._labelled.values()

    def read(self, data: Data, csv: CsvFormat | None) -> MeasuredRows:
        n_empty, max_rows = 0, max(_MAX_PROBABILITIES // len(self._names), 1)
        with (
            open_table(data, csv, expected=self._runner.reader.names, max_rows=max_rows) as source,
            closing(self._training),
            closing(self._others_training),
        ):
            self._settle_group(source.schema.names, source.origin)
            self.weight = self.weight or exported_weight(source.schema.names)
            for part in source.parts:
                table = part(())
                n_empty += table.n_empty
                self.unrepresented = max(self.unrepresented, unrepresented_share(table))
                self._add(table)
            notice_empty_rows(n_empty)
            check_labelled(self._has_label.values(), self._target or "", source.origin)
            check_retired(self.labelled[self._has_label.values()], source.origin)
            notice_unknown(self._unknown)
            if self.unrepresented and self._target is not None:
                notices.warning(
                    "%s has no row for %.1f%% of the cases that it was drawn from, and those are "
                    "not missing by chance. Its figures may be far too good or too bad.",
                    source.origin,
                    100 * self.unrepresented,
                )
            self.has_training_rows = self._training.warn_if_seen(source.origin)
            if self._other:
                self._others_training.warn_if_seen(source.origin, "the other model")
        return self._joined()

    def _settle_group(self, names: list[str], origin: str) -> None:
        trained_with = self._runner.card.group
        if self.group is not None or trained_with is None:
            return
        if fold(trained_with) in map(fold, names):
            self.group = trained_with
        else:
            notices.warning(
                "The model was trained with the group %s, which %s lacks. Its rows count as "
                "independent, and no interval or guarantee holds unless they are. See %s.",
                quoted(trained_with),
                origin,
                Option("group"),
            )

    def _add(self, table: Table) -> None:
        labels = np.full(len(table), "", object)
        if self._target is not None:
            labels = as_text(table.cells.column(table.find(self._target)), self._classes)
            labels = current_labels(self._runner.card, labels)
        labelled = (labels != "") | (self._target is None)
        if self.weight is not None:
            labelled &= read_weights(table, self.weight) > 0
        self._has_label.extend(labelled)
        if self._dropped:  # nobody knows which of today's classes such a row would have
            labelled = labelled & ~np.isin(labels, self._dropped)
        self._labelled.extend(labelled)
        table, labels = table.filter(labelled), labels[labelled]
        if not len(table):
            return
        inputs = self._runner.reader.from_table(table)
        self._unknown += inputs.unknown
        self._training.add(inputs, table)
        kept = self._decided(inputs, self._indices(labels.tolist()))
        kept["hashes"] = self._hasher.hashes(inputs, labels)
        for at, keys in enumerate(text_keys(self._runner.card, inputs).T):
            self._text_keys[at].extend(keys)
        if self._target is not None and self._policy.prices.stake_column is not None:
            kept["stakes"] = self._policy.stakes(table)
        if self.weight is not None:
            kept["weights"] = read_weights(table, self.weight)
        if self._target is not None and self._dated is not None:
            kept["days"] = self._days(inputs, self._dated)
        if self.group is not None:
            kept["named"] = text_hashes(as_text(table.cells.column(table.find(self.group))))
        if self._by is not None:
            kept["segment"] = self._segment(table, self._by)
        if self._other:
            kept |= self._decided_by_other(table, *self._other)
        for name, values in kept.items():
            self._kept[name].extend(values)

    def _days(self, inputs: Inputs, name: str) -> NDArray[np.float32]:
        card = self._runner.card
        column = column_of(card, name)
        assert isinstance(column, Date)
        return column.parts(inputs.categories[:, card.categories.index(name)])[0].astype(np.float32)

    def _indices(self, labels: list[str]) -> NDArray[Any]:
        indices = [self._names.setdefault(label, len(self._names)) for label in labels]
        return np.array(indices, np.min_scalar_type(len(self._names)))

    def _decided(self, inputs: Inputs, actual: NDArray[Any]) -> dict[str, NDArray[Any]]:
        card, decided = self._runner.card, self._runner.decide(inputs, self._runner.card.cost)
        odd = np.flatnonzero(decided.has_reason("unfamiliar"))[:1].tolist()
        self._oddity = self._oddity or (decided.details[odd[0]] if odd else "")
        kept = {
            "actual": actual,
            "guess": decided.class_index.astype(actual.dtype),
            "confidence": decided.confidence,
            "unfamiliar": decided.unfamiliar,
        }
        if card.has_rules:
            kept["ruled"] = decided.has_reason("rule")
        if (estimates := decided.probabilities) is None:
            return kept
        each, is_known = np.arange(len(actual)), actual < len(card.classes)
        kept["claimed"] = estimates[each, decided.class_index]
        of_truth = np.where(is_known, estimates[each, actual * is_known], np.float32(-1))
        if self._keep_truth:
            kept["of_truth"] = of_truth
        elif card.shortlist:
            is_likeliest = estimates.argmax(axis=1) == actual
            kept["is_shortlisted"] = is_likeliest | (of_truth >= card.shortlist.min_probability)
            kept["shortlist_size"] = shortlist_sizes(card.shortlist, estimates).astype(actual.dtype)
        return kept

    def _decided_by_other(self, table: Table, runner: Runner, policy: Policy) -> dict[str, Any]:
        inputs = runner.reader.from_table(table)
        self._others_training.add(inputs, table)
        decided = runner.decide(inputs, runner.card.cost)
        own = self._runner.card  # either model may be the one that has renamed a class
        names = {runner.card.current_class(name): name for name in reversed(own.classes)}
        theirs = [names.get(name, self._classes.text(name)) for name in runner.card.classes]
        classes = self._indices([own.current_class(name) for name in theirs])
        kept = {
            "other_guess": classes[decided.class_index],
            "other_class": decided.class_index.astype(np.int16),
            "other_confidence": decided.confidence * ~decided.has_reason("rule"),
        }
        if policy.stake_in_force:
            kept["other_stakes"] = policy.stakes(table)
        return kept

    def _segment(self, table: Table, by: str) -> NDArray[np.int16]:
        known = Vocabulary(self._runner.card.known_categories.get(by, ()))
        texts, indices = distinct_text(table.cells.column(table.find(by)), known)
        numbers = [self._segments.setdefault(text, len(self._segments)) for text in texts]
        if len(self._segments) > MAX_SEGMENTS:
            raise InputError(
                Option("by"),
                f" takes a column of at most {MAX_SEGMENTS} values, and {quoted(by)} has more. "
                "For a column such as a customer, use ",
                Option("group"),
                ".",
            )
        return np.array(numbers, np.int16)[indices]

    def _alike_days(
        self, kept: dict[str, Any], groups: Groups, near_copies: Groups
    ) -> dict[str, Any]:
        """Each row's day, and how alike training or these rows show the rows of a day to be."""
        undated = -1e6 - np.arange(len(kept["days"]))  # each is a day of its own
        days = numbered(np.where(np.isnan(kept["days"]), undated, kept["days"]))
        days = lowest_of_copies(days, near_copies)
        wrong, confidence = kept["actual"] != kept["guess"], kept["confidence"]
        once = slice(None) if groups is None else one_of_each(groups, kept["hashes"])
        period = self._runner.card.period
        correlation = max(
            day_correlation((wrong * confidence)[once], days[once]),
            period.day_correlation if period else 0,
        )
        return {"days": days, "day_correlation": correlation}

    def _joined(self) -> MeasuredRows:
        kept: dict[str, Any] = {name: self._kept.pop(name).values() for name in list(self._kept)}
        if (share := kept["unfamiliar"].mean()) > _MANY_UNFAMILIAR:
            notices.warning(
                "%.1f%% of the rows are unfamiliar, and so rejected at any cost. The first: %s.",
                100 * share,
                self._oddity,
            )
        copies = self._hasher.copies(kept["hashes"])
        near_copies = near_copy_groups((keys.values() for keys in self._text_keys.values()), None)
        _notice_repeats("are copies of another", copies)
        _notice_repeats("repeat the long text of another", near_copies)
        groups = joined_groups(merged_groups(kept.pop("named", None), copies), near_copies)
        if "days" in kept:
            kept |= self._alike_days(kept, groups, near_copies)
        names, n_classes = list(self._names), len(self._runner.card.classes)
        unseen = kept["actual"][kept["actual"] >= n_classes]
        if len(unseen) and self._target is not None:
            notices.warning(
                "Labels that the model never saw count as mistakes where accepted: %s, in %s rows.",
                listed(sorted(names[at] for at in np.unique(unseen))),
                f"{len(unseen):,}",
            )
        return MeasuredRows(names=names, segment_names=list(self._segments), groups=groups, **kept)


def _notice_repeats(what: str, groups: Groups) -> None:
    if groups is None:
        return
    n_repeats = len(groups) - groups.max() - 1
    tell = notices.warning if n_repeats > len(groups) / 100 else notices.info
    tell(f"Rows that {what} do not count as evidence: {n_repeats:,} of {len(groups):,}.")
