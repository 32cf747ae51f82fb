"""A model as Python programs use it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demur.card.schema import Card
from demur.columns.inputs import notice_unknown
from demur.common.errors import InputError, listed, quoted
from demur.common.files import FilePath
from demur.common.notebook import as_html
from demur.policy.policy import Policy
from demur.policy.prices import Prices
from demur.policy.wording import notice_options, policy_lines
from demur.runtime.decisions import Decisions
from demur.runtime.explain.reasons import check_explain
from demur.runtime.explain.reasons import explain as explain_rows
from demur.runtime.runner import Runner
from demur.tables.dialect import CsvFormat, typed_dialect
from demur.tables.sources import Data, is_path, read_table


class Model:
    """A loaded model file, as `demur.load` returns it. Threads may share one, and it pickles."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    @property
    def card(self) -> Card:
        return self._runner.stored_card

    @property
    def content_hash(self) -> str:
        """The first 16 hex digits of the file's SHA-256, as in `--audit` and the service."""
        return self._runner.content_hash

    def __repr__(self) -> str:
        return f"Model({self.content_hash}, deciding {quoted(self.card.target)})"

    def _repr_html_(self) -> str:
        return card_html(repr(self), self.card)

    def predict(
        self,
        rows: Data,
        cost: float | Sequence[float] | NDArray[np.floating] | None = None,
        *,
        explain: int | None = None,
        review_price: float | None = None,
        mistake_price: float | None = None,
        stake_column: str | None = None,
        reviewer_error: float | None = None,
        csv: CsvFormat | None = None,
    ) -> Decisions:
        """Decide each row.

        Args:
            rows: a path, a pandas, polars or Arrow table, a list of dicts, or an array whose
                columns are the card's `numbers` and then its `categories`. A model whose
                interface is "tensor" takes an array, or a dict of arrays by input name.
            cost: one cost, or one a row. The default is the card's, or follows from its prices.
            explain: how many columns to give for each row in `because`.
            review_price, mistake_price, stake_column: prices in place of the card's. They set each
                row's cost, as far as a tuned cost allows.
            reviewer_error: how often a review is wrong, in place of the card's figure.
            csv: settles what a CSV file leaves ambiguous.
        """
        runner, n_reasons = self._runner, check_explain(explain, self._runner.card)
        prices = Prices(review_price, mistake_price, stake_column, reviewer_error)
        is_one_cost = cost is None or np.isscalar(cost)
        policy = Policy.of(card := runner.card).under(prices, cost if is_one_cost else None)  # type: ignore[arg-type]
        if cost is None:
            notice_options(policy)
        if not card.columns and not is_path(rows):
            tensors = self._tensors(rows)
            if cost is None and policy.stake_in_force:
                raise InputError("tensors have no stake column. Give one cost for each row.")
            n_rows = len(next(iter(tensors.values())))
            costs = policy.costs([]) if is_one_cost else policy.given(cost, n_rows)
            return runner.decide_tensors(tensors, costs).in_words(card)
        named = self._named(rows) if isinstance(rows, np.ndarray) else rows
        if isinstance(named, list | tuple):
            inputs = runner.reader.from_records(named, dialect=typed_dialect(csv or CsvFormat()))
        else:
            named = read_table(named, csv, expected=runner.reader.names)
            inputs = runner.reader.from_table(named)
        notice_unknown(inputs.unknown)
        costs = policy.costs(named) if is_one_cost else policy.given(cost, len(inputs))
        decided = runner.decide(inputs, costs)
        return replace(
            decided.in_words(card),
            because=explain_rows(runner, inputs, decided, n_reasons) if n_reasons else None,
            _n_reasons=n_reasons,
            _index=rows.index if hasattr(rows, "iloc") else None,
        )

    def _named(self, array: NDArray[Any]) -> Data:
        names = self.card.numbers + self.card.categories
        if array.shape[1:] == (len(self._runner.reader.names),):  # it may lack the stake
            names = self._runner.reader.names
        if array.dtype.names and array.ndim == 1:
            return [dict(zip(array.dtype.names, row, strict=True)) for row in array.tolist()]
        if array.shape[1:] != (len(names),):
            raise InputError(
                f"an array must have the shape [rows, {len(names)}], with the columns "
                f"{listed(names, 30)}, got the shape {list(array.shape)}."
            )
        if array.dtype.kind not in "biuf" or np.ma.is_masked(array):
            return [dict(zip(names, row, strict=True)) for row in array.tolist()]
        return pa.table(list(np.asarray(array).T), names)

    def _tensors(self, rows: Any) -> dict[str, NDArray[Any]]:
        names = self._runner.input_names
        given = rows if isinstance(rows, Mapping) else {names[0]: rows}
        if set(given) != set(names):
            raise InputError(f"this model takes the arrays {listed(names)}, got {listed(given)}.")
        return {name: np.atleast_1d(given[name]) for name in names}


@runtime_checkable
class Unsaved(Protocol):
    """A model that can give the bytes of its file, as `demur.train.Trained` does."""

    def _content(self) -> bytes: ...


AnyModel = Model | Unsaved | FilePath


def card_html(title: str, card: Card) -> str:
    """What a model reads, answers and promises, and what was measured, for a notebook."""
    measured = card.validation and card.validation.model_dump()["costs"]
    about = {"classes": card.classes, "columns": card.numbers + card.categories}
    return as_html(title, about | policy_lines(Policy.of(card)) | {"validation": measured})


def load(path: FilePath) -> Model:
    """Open a model file that `demur train` or `demur export` wrote."""
    return Model(Runner.open(path))


def runner_of(model: AnyModel, threads: int | None = None, *, verify: bool = True) -> Runner:
    """The runner of a model that a function was given: loaded, just trained or as a path."""
    if isinstance(model, Model):
        return model._runner
    if isinstance(model, Unsaved):
        return Runner(model._content(), "the trained model", threads)
    if not is_path(model):
        raise InputError(
            "a model must be a path, or what demur.load or demur.train.fit returns, "
            f"got {type(model).__name__}."
        )
    return Runner.open(model, threads, verify=verify)
