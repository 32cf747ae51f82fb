"""The loop around a model: the log of its decisions, their review, and the alarm."""

from demur._errors import needs_extra

with needs_extra("review"):
    import sqlalchemy  # noqa: F401
