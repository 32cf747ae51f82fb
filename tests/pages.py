"""The manual's code blocks, and how its printed output is compared with a real run."""

import re
from decimal import Decimal

from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_NUMBER = r"(\d(?:[\d,]*\d)?(?:\.\d+)?%?)"


def examples(page):
    """Each `sh` or `python` block, with the `text` block right after it, or ""."""
    block = r"^```(sh|python)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?"
    return re.findall(block, page.read_text(), re.MULTILINE | re.DOTALL)


def first_line_missing(shown, printed):
    """Shown lines must be printed in that order, among any others. `...` stands for any text."""
    rest = iter(printed.splitlines())
    for line in shown.splitlines():
        if line.strip(". ") and not any(_reads_alike(line, other) for other in rest):
            return line
    return None


def _reads_alike(shown, printed):
    parts = re.split(_NUMBER, " ".join(shown.split()))
    words = [re.escape(part).replace(re.escape("..."), ".*") for part in parts[::2]]
    match = re.fullmatch(_NUMBER.join(words), " ".join(printed.split()))
    return match and all(map(_is_near, parts[1::2], match.groups()))


def _is_near(shown, printed):
    """Another processor trains a slightly different model, so a figure may differ a little.

    It may be off by a tenth, or by two in its last digit, and a percentage by two points at most.
    """
    if shown.endswith("%") != printed.endswith("%"):
        return False
    a, b = (Decimal(number.replace(",", "").removesuffix("%")) for number in (shown, printed))
    allowed = max(a / 10, 2 * Decimal(10) ** a.as_tuple().exponent)
    if shown.endswith("%"):
        allowed = min(allowed, 2 if "." in shown else 1)
    return abs(a - b) <= allowed
