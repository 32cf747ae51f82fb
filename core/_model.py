"""A model as Python programs use it."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from demur._card import Card
from demur._cost import check_cost, check_costs
from demur._decisions import Decisions
from demur._errors import InputError, listed
from demur._files import FilePath
from demur._inputs import notice_unknown
from demur._runner import Runner
from demur._table.dialect import CsvFormat
from demur._table.sources import Data, is_path, read_table


class Model:
    """A loaded model file, as `demur.load` returns it. Threads may share one, and it pickles."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    @property
    def card(self) -> Card:
        return self._runner.card

    @property
    def content_hash(self) -> str:
        """The first 16 hex digits of the file's SHA-256, as in `--audit` and the service."""
        return self._runner.content_hash

    def predict(
        self,
        rows: Data,
        cost: float | Sequence[float] | NDArray[np.floating] | None = None,
        *,
        csv: CsvFormat | None = None,
    ) -> Decisions:
        """Decide each row.

        Args:
            rows: a path, a pandas, polars or Arrow table, or a list of dicts. A model whose
                interface is "tensor" takes an array, or a dict of arrays by input name.
            cost: one cost, or one a row. The default is the card's.
            csv: settles what a CSV file leaves ambiguous.
        """
        runner, card = self._runner, self.card
        if card.interface == "tensor" and not is_path(rows):
            tensors = self._tensors(rows)
            n_rows = len(next(iter(tensors.values())))
            return runner.decide_tensors(tensors, check_costs(cost, n_rows, card)).in_words(card)
        if np.isscalar(cost):
            check_cost(cost, card)  # before a long read
        if isinstance(rows, list | tuple):
            inputs = runner.reader.from_records(rows)
        else:
            inputs = runner.reader.from_table(read_table(rows, csv))
        notice_unknown(inputs.unknown)
        return runner.decide(inputs, check_costs(cost, len(inputs), card)).in_words(card)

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
