"""`monitor --by`: the account for each value of a column."""

from dataclasses import replace
from statistics import NormalDist

from demur.common.errors import InputError, Option, quoted
from demur.review.account.cases import Cases, column_field, has_verdict, once_for_each_id
from demur.review.account.contents import LogContents
from demur.review.account.estimate import error_and_interval
from demur.review.account.judging import accounts_of_file, promises_of
from demur.review.account.results import State
from demur.review.monitoring.results import Segment

_MAX_VALUES = 200
_FALSE_FINDINGS = 0.025  # of looks, with all values together


def segments_of(
    contents: LogContents, file: str, cases: Cases, column: str, max_error: float | None
) -> list[Segment]:
    """Return each value's figures among these cases, and its state under that file's promise."""
    cases = once_for_each_id(cases)
    cells = cases[column_field(column)]
    values = sorted(set(cells) - {None})
    if len(values) > _MAX_VALUES:
        raise InputError(
            Option("by"),
            f" takes a column of at most {_MAX_VALUES} values, and {quoted(column)} has "
            f"{len(values):,}. Log a column of bands with ",
            Option("keep"),
            ".",
        )
    states, segments = _states(contents, file, column, values, max_error), []
    for value in values:
        own, others = cases[cells == value], cases[cells != value]
        error, interval = error_and_interval(own)
        segments.append(
            Segment(
                value=value,
                accepted=int(own["count"].sum()),
                checks=int((own["is_drawn"] & has_verdict(own)).sum()),
                error=error,
                interval=interval,
                state=states.get(value),
                is_worse=_is_clearly_worse(error, interval, others, len(values)),
            )
        )
    return segments


def _states(
    contents: LogContents, file: str, column: str, values: list[str], max_error: float | None
) -> dict[str | None, State]:
    """Return the state that the overall promise would have if it were made for each value."""
    promises = [
        replace(promise, column=column, value=value)
        for promise in promises_of(contents.files.cards[file], max_error)
        if promise.best_guess is None and promise.column is None
        for value in values
    ]
    accounts = accounts_of_file(contents, file, promises)
    return {account.promise.value: account.state for account in accounts if account.promise}


def _is_clearly_worse(
    error: float | None, interval: tuple[float, float] | None, others: Cases, n_values: int
) -> bool:
    """Whether an interval lies above that of the other cases, once widened for the many values."""
    _, theirs = error_and_interval(others)
    if interval is None or theirs is None:
        return False
    low, quantile = interval[0], NormalDist().inv_cdf
    if error is not None:
        widening = quantile(_FALSE_FINDINGS / n_values) / quantile(_FALSE_FINDINGS)
        low = error - widening * (error - low)
    return low > theirs[1]
