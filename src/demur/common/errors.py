"""How demur tells a user that something is wrong, or worth knowing."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from threading import get_ident

notices = logging.getLogger("demur")


@dataclass(frozen=True)
class Option:
    """An option that an error or a notice names, by its Python keyword, and perhaps with a value.

    Python, the commands, the service and the page each have their own spelling of it.
    """

    name: str
    value: object = None

    def __str__(self) -> str:
        return f"`{self.name}`" if self.value is None else f"`{self.name}={self.value!r}`"


Words = tuple[str | Option, ...]
Spelling = Callable[[Option], str]


def worded(words: Iterable[str | Option], spell: Spelling = str) -> str:
    return "".join(spell(part) if isinstance(part, Option) else part for part in words)


def worded_notice(record: logging.LogRecord, spell: Spelling = str) -> str:
    """A notice names an option by having an `Option` among its arguments."""
    if not record.args:
        return record.getMessage()
    return record.msg % tuple(spell(x) if isinstance(x, Option) else x for x in record.args)


class InputError(ValueError):
    """A mistake in what the user gave. The message names the cause.

    Attributes:
        words: the problem, as pieces of text and the options that it names.
        place: where it is, such as "claims.csv, line 7".
        row: the position of the row at fault, from 0, among the rows that were read together.
        column: the name of the column at fault.
    """

    def __init__(
        self,
        *words: str | Option,
        place: str | None = None,
        row: int | None = None,
        column: str | None = None,
    ) -> None:
        super().__init__(*words)
        self.words: Words = words
        self.place, self.row, self.column = place, row, column

    @property
    def option(self) -> str | None:
        """The keyword of the first option that the problem names."""
        return next((part.name for part in self.words if isinstance(part, Option)), None)

    def worded(self, spell: Spelling = str) -> str:
        """The whole message. Without a `place`, the row is named by its position."""
        place = self.place or (None if self.row is None else f"row {self.row}")
        column = None if self.column is None else f"column {quoted(self.column)}"
        where = ", ".join(filter(None, [place, column]))
        problem = worded(self.words, spell)
        return f"{where}: {problem}" if where else problem

    def __str__(self) -> str:
        return self.worded()


class MissingExtraError(ImportError):
    """A part of demur that was not installed. The message names the extra."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the imports of libraries that only this extra installs."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs demur's {extra!r} extra, since {error.name} is not installed. "
            f'Install demur again as "demur[{extra}]".'
        ) from None


@contextmanager
def collected_warnings(spell: Spelling = str, *, quiet: bool = False) -> Iterator[list[str]]:
    """This thread's warnings, for a report or a page. If `quiet`, they are not logged as well."""
    warnings, thread = list[str](), get_ident()

    # A filter, since a handler would silence Python's last resort.
    def collect(record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING or get_ident() != thread:
            return True
        warnings.append(worded_notice(record, spell))
        return not quiet

    notices.addFilter(collect)
    try:
        yield warnings
    finally:
        notices.removeFilter(collect)


def quoted(text: object, limit: int = 60) -> str:
    """Users' text for a message: in quotes, on one line, and cut if long."""
    shown = str(text)
    return repr(shown if len(shown) <= limit else shown[:limit] + "...")


def listed(items: Iterable[object], limit: int = 8) -> str:
    """The first few items for a message, each in quotes."""
    shown = [quoted(item) for item in items]
    more = f" and {len(shown) - limit:,} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + more


def suggestion(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to a misspelt name, or nothing."""
    folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(name.casefold(), folded, n=1)
    return f" Did you mean {quoted(folded[nearest[0]])}?" if nearest else ""


def check_choice(name: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(
            Option(name),
            f" must be one of {', '.join(choices)}, got {quoted(value)}.",
            suggestion(str(value), choices),
        )
