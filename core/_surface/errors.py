"""Errors, notices, and files that appear whole or not at all."""

from demur._collected import collected_warnings
from demur._cpus import usable_cpus
from demur._errors import (
    InputError,
    MissingExtraError,
    check_choice,
    listed,
    needs_extra,
    notices,
    quoted,
    suggestion,
)
from demur._files import FilePath, check_output, open_input, replacing
from demur._notebook import as_html

__all__ = [
    "FilePath",
    "InputError",
    "MissingExtraError",
    "as_html",
    "check_choice",
    "check_output",
    "collected_warnings",
    "listed",
    "needs_extra",
    "notices",
    "open_input",
    "quoted",
    "replacing",
    "suggestion",
    "usable_cpus",
]
