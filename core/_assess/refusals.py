"""Why no cost meets the targets of `tune`, and what these rows could give instead."""

import math

import numpy as np

from demur._assess import guarantee
from demur._assess.guarantee import Counts
from demur._assess.rows import DecidedRows
from demur._cost import rejects
from demur._errors import InputError, quoted

_MAX_NAMED = 30


def cannot_certify(rows: DecidedRows, counts: Counts, max_error: float, level: float) -> InputError:
    lowest = guarantee.lowest_certifiable_error(counts, max_error, level)
    growth = guarantee.growth_needed(counts, max_error, level)
    can = "no error rate" if lowest is None else f"--max-error {lowest:g}"
    grouped = "" if rows.n_groups is None else f", which count as {rows.n_groups:,},"
    more = (
        "More rows are unlikely to help: even the most confident ones are wrong too often."
        if growth is None
        else f"At the same rates, about {float(f'{len(rows) * (growth - 1):.2g}'):,.0f} more "
        "labelled rows are needed."
    )
    return InputError(
        f"these {len(rows):,} rows{grouped} cannot certify an error of at most "
        f"{100 * max_error:g}% with {100 * (1 - level):g}% confidence"
        f"{_in_segments(counts, max_error, level)}. They can certify {can}. {more}"
    )


def _in_segments(counts: Counts, max_error: float, level: float) -> str:
    """Names the segments that fail on their own, by whether more rows would help."""
    if not counts.segments:
        return ""
    failing: dict[str, list[str]] = {"Too few rows": [], "Too many mistakes": []}
    for name, each in counts.segments.items():
        if guarantee.certified_cost(each, max_error, level) is None:
            is_small = each.n_rows < guarantee.fewest_rows(max_error, level)
            could = is_small or guarantee.certified_cost(each.times(10), max_error, level)
            why = "Too few rows" if could else "Too many mistakes"
            failing[why].append(f"{quoted(name)} ({each.n_rows:,} rows)")
    return " in every segment" + "".join(
        f". {why}: {', '.join(names[:_MAX_NAMED])}" + " and more" * (len(names) > _MAX_NAMED)
        for why, names in failing.items()
        if names
    )


def cannot_meet_both(
    rows: DecidedRows,
    counts: Counts,
    max_error: float,
    level: float,
    certified: float,
    max_reject: float,
    budget_cost: float,
) -> InputError:
    n_rejected = np.count_nonzero(rejects(rows.confidence, certified))
    needed = math.ceil(1000 * (n_rejected + rows.group_size) / (len(rows) + rows.group_size)) / 1000
    lowest = guarantee.lowest_certifiable_error(counts, max_error, level, budget_cost)
    can = "no error rate" if lowest is None else f"--max-error {lowest:g}"
    return InputError(
        f"no cost meets both --max-error {max_error:g} and --max-reject {max_reject:g}. That error "
        f"needs --max-reject {needed:g}, and within that budget these rows can certify {can}."
    )
