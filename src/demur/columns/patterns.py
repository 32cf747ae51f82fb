"""Regular expressions that Python and the graph share."""

import re


def any_of(texts: list[str]) -> str:
    """A pattern for one of these texts, escaped as both Python and RE2 accept."""
    escaped = (re.sub(r"([\\.+*?()|\[\]{}^$])", r"\\\1", text) for text in texts)
    return f"(?:{'|'.join(escaped)})"
