"""`fit`: a table in, a trained model out."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, Literal

from demur.common.errors import InputError, notices
from demur.common.files import FilePath
from demur.runtime.model import AnyModel
from demur.tables.dialect import CsvFormat
from demur.tables.sources import Data
from demur.tables.table import Table
from demur.tables.writing import check_table_output, write_table
from demur.train._data.labelled import each_table
from demur.train._like import options_like
from demur.train._options import ROLES, Options
from demur.train._steps import train
from demur.train._trained import Trained


class _Default(str):
    """A default that `like` replaces, as it would not replace the same word from the caller."""


_LOSS, _PRESET = _Default(Options.loss), _Default(Options.preset)
_COLUMNS = ("target", "group", "time", "weight", "stake_column")


def fit(
    data: Data,
    target: str | None = None,
    *,
    cost: float | None = None,
    max_reject: float | None = None,
    review_price: float | None = None,
    mistake_price: float | None = None,
    stake_column: str | None = None,
    loss: str = _LOSS,
    preset: str = _PRESET,
    beta: float | str | None = None,
    seed: int = 0,
    numeric: Sequence[str] = (),
    categorical: Sequence[str] = (),
    text: Sequence[str] = (),
    date: Sequence[str] = (),
    ignore: Sequence[str] = (),
    day_first: bool | None = None,
    group: str | None = None,
    time: str | None = None,
    weight: str | None = None,
    holdout: tuple[float, FilePath] | None = None,
    like: AnyModel | None = None,
    reject_label: str | None = None,
    numeric_only: bool = False,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    csv: CsvFormat | None = None,
    progress: Callable[[float], None] | None = None,
) -> Trained:
    """Train a classifier with a rejector.

    Args:
        data: a path, a pandas, polars or Arrow table, a list of dicts, or a list of tables.
        target: the name of the column that holds the class.
        cost: the price of a rejection over the price of a mistake. The default is 0.1.
        max_reject: pick the cost that rejects at most this share of new rows.
        review_price: the price of a review in money, with either the `mistake_price` or the
            `stake_column` that holds each row's own.
        loss: one of the nine in docs/method.md.
        preset: "fast", "standard", "best" or "paper".
        beta: for APC and MPC, a number or "acc", "rej" or "mean". By default validation picks.
        numeric, categorical, text, date, ignore: columns whose role is not to be inferred.
        day_first: how to read 01/02/2024, in a column whose other dates do not settle it.
        group: a column whose rows must stay in one fold, such as a customer.
        time: a column by which validation rows must be later than training rows.
        weight: a column that says how many rows each row stands for.
        holdout: a share of the rows to set aside by the same rule, and the file to write it to.
        like: an earlier model, whose target, roles, groups, prices and options are the defaults.
        reject_label: the word for a rejection.
        numeric_only: leave out the columns that a runtime without strings could not read.
        csv: settles what a CSV file leaves ambiguous.
        progress: called now and then with the share of the fitting that is done.
    """
    given = {name: value for name, value in locals().items() if not isinstance(value, _Default)}
    del given["data"], given["progress"]
    options = checked_options(data, given | {"seed": None if seed == 0 else seed})
    trained, held_out = train(data, options, progress or (lambda _: None))
    write_holdout(options, held_out)
    return trained


def checked_options(data: Data, arguments: dict[str, Any]) -> Options:
    """From the keyword arguments of `fit`, where None stands for one that is not given."""
    given = {name: value for name, value in arguments.items() if value is not None}
    if not given.get("numeric_only"):
        given.pop("numeric_only", None)
    given |= {role: _names(given[role]) for role in ROLES if role in given}
    given |= {job: str(given[job]) for job in _COLUMNS if isinstance(given.get(job), Integral)}
    if "like" in given:
        given = options_like(given.pop("like"), given)
    if "target" not in given:
        raise InputError("training needs --target, the column that holds the class, or --like.")
    if not isinstance(given["target"], str):
        raise InputError(
            f"target must be the name of a column, got {type(given['target']).__name__}. Write "
            'fit(X.assign(label=y), "label"), or use demur.sklearn.RejectingClassifier().fit(X, y).'
        )
    options = Options(**given)
    if options.holdout is not None:
        check_table_output(options.holdout[1], each_table(data))
    return options


def _names(columns: Any) -> list[str]:
    """A frame's columns may be numbered."""
    return [str(name) for name in ([columns] if isinstance(columns, str | Integral) else columns)]


def write_holdout(options: Options, held_out: Table | None) -> None:
    if options.holdout is not None and held_out is not None:
        write_table(options.holdout[1], held_out)
        notices.info("Set %s rows aside in %s.", f"{len(held_out):,}", options.holdout[1])
