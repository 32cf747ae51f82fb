"""Tables, shares and progress, as the commands show them."""

import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import TYPE_CHECKING, TextIO

from demur.common.errors import Option

if TYPE_CHECKING:
    from demur.card.training import Outcome

_FLAGS = {"id_column": "--id"}  # those that are not spelt like their Python keyword
_SECONDS_BETWEEN_LINES = 5
# Before this much time and work, the pace so far says little about the time left.
_SECONDS_BEFORE_ESTIMATE = 30
_SHARE_BEFORE_ESTIMATE = 0.02


def as_flag(option: Option) -> str:
    """An option as it is typed on the command line."""
    name, value = option.name, option.value
    flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
    if value is None or value is True:
        return flag
    return f"{flag} {','.join(map(str, value)) if isinstance(value, list) else value}"


def printable(text: str) -> str:
    """Users' text without the characters that a terminal would act on."""
    return text if text.isprintable() else repr(text)[1:-1]


@contextmanager
def unless_gone(stream: TextIO) -> Iterator[None]:
    """If the stream is closed or full, drop all that follows, down to Python's last flush."""
    try:
        yield
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def say(message: str) -> None:
    """A line on standard error. The work goes on if nobody is left to read it."""
    with unless_gone(sys.stderr):
        print(message, file=sys.stderr)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column is aligned left, and the rest right."""
    lines = [[printable(cell) for cell in line] for line in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for first, *rest in lines:
        cells = [first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]
        print("  ".join(cells).rstrip())


def print_outcomes(
    outcomes: Sequence["Outcome"], never_reject: float, default: float | None
) -> None:
    print_table(
        ["cost", "risk", "rejected", "accepted accuracy", "risk, never reject", "risk, reject all"],
        [
            [
                f"{at.cost:g} (default)" if at.cost == default else f"{at.cost:g}",
                f"{at.risk:.4f}",
                percent(at.reject_rate),
                percent(at.accepted_accuracy),
                f"{never_reject:.4f}",
                f"{at.cost:.4f}",
            ]
            for at in outcomes
        ],
    )


def _describe_share(share: float, seconds: float) -> str:
    """Return the share that is done, with the minutes left once they can be estimated."""
    if share > _SHARE_BEFORE_ESTIMATE and seconds > _SECONDS_BEFORE_ESTIMATE:
        minutes_left = round(seconds * (1 - share) / share / 60)
        if minutes_left > 0:
            return f"{share:.0%}, about {minutes_left:,} min left"
    return f"{share:.0%}"


@contextmanager
def showing_progress(label: str, *, as_share: bool) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share of the work that is done, or a count of rows.

    It draws a live bar on a terminal. Elsewhere it prints a line every few seconds.
    """
    start = monotonic()

    def words(done: float) -> str:
        if as_share:
            return f"{label} {_describe_share(float(done), monotonic() - start)}"
        return f"{label} {done:,} rows"

    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TimeElapsedColumn

        columns = "{task.description}", BarColumn(), TimeElapsedColumn()
        with Progress(
            *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
        ) as bar:
            task = bar.add_task(label, total=1 if as_share else None)
            yield lambda done: bar.update(task, completed=done, description=words(done))
        return

    last_shown = -math.inf if as_share else start

    def show(done: float) -> None:
        nonlocal last_shown
        if monotonic() - last_shown > _SECONDS_BETWEEN_LINES:
            last_shown = monotonic()
            say(words(done))

    yield show
