"""How demur tells a user that something is wrong, or worth knowing."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

notices = logging.getLogger("demur")


class InputError(ValueError):
    """A mistake in what the user gave. The message names the cause."""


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
            f"{name} must be one of {', '.join(choices)}, got {quoted(value)}."
            + suggestion(str(value), choices)
        )
