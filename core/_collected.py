"""Gathers the warnings of one piece of work, for a report or a page that must carry them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from threading import get_ident

from demur._errors import notices


@contextmanager
def collected_warnings(*, quiet: bool = False) -> Iterator[list[str]]:
    """Those of this thread. If `quiet`, they are not logged as well."""
    warnings, thread = list[str](), get_ident()

    # A filter, since a handler would silence Python's last resort.
    def collect(record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING or get_ident() != thread:
            return True
        warnings.append(record.getMessage())
        return not quiet

    notices.addFilter(collect)
    try:
        yield warnings
    finally:
        notices.removeFilter(collect)
