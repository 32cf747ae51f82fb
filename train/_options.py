"""Moved to `demur.train.options`."""

from demur.train.options import ROLES, Options

__all__ = ["ROLES", "Options"]
