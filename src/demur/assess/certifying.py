"""A guarantee from labelled rows, or else why there is none and what they could give instead."""

import math

import numpy as np

from demur.assess import guarantee
from demur.assess.guarantee import Counts
from demur.assess.independence import table_hash
from demur.assess.rows import MeasuredRows
from demur.card.schema import Guarantee
from demur.common.errors import InputError, Option, listed, notices, quoted
from demur.policy.cost import rejects

_MAX_NAMED = 30


def certify(
    rows: MeasuredRows,
    max_error: float,
    confidence: float,
    group: str | None,
    by: str | None,
    budget: tuple[float, float] | None,
) -> Guarantee:
    """`budget` is the largest share to reject, and the lowest cost that keeps to it."""
    counts, level = guarantee.counts_of(rows), 1 - confidence
    cost = guarantee.certified_cost(counts, max_error, level)
    if cost is None:
        raise _cannot_certify(rows, counts, max_error, level, budget[1] if budget else 0)
    if budget and cost < budget[1]:
        raise _cannot_meet_both(rows, counts, max_error, level, cost, *budget)
    tested = guarantee.tested_segments(counts, max_error, level)
    small = [name for name in counts.segments if name not in tested]
    if small:
        notices.warning(
            "Nothing is promised for these values of %s on their own, since each has fewer than "
            "%s independent rows: %s.",
            quoted(by),
            f"{guarantee.fewest_rows(max_error, level):,}",
            listed(small, _MAX_NAMED),
        )
    return Guarantee(
        max_error=max_error,
        confidence=confidence,
        cost=cost,
        rows=len(rows),
        rows_hash=table_hash(rows.hashes),
        group=group,
        groups=rows.n_groups,
        by=by,
        segments=list(tested),
        small_segments=small,
    )


def _cannot_certify(
    rows: MeasuredRows, counts: Counts, max_error: float, level: float, budget_cost: float
) -> InputError:
    """`budget_cost` is the lowest cost that keeps to a review budget, or 0."""
    if not rows.confidence.any():
        return InputError(
            f"these {len(rows):,} rows cannot certify any error: all have confidence 0, as "
            "unfamiliar rows do, and are rejected at any cost."
        )
    lowest = guarantee.lowest_certifiable_error(counts, max_error, level, budget_cost)
    growth = guarantee.growth_needed(counts, max_error, level)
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
        f"{_in_segments(counts, max_error, level)}. They can certify ",
        _as_option(lowest),
        f"{' within the budget' * bool(budget_cost)}. {more}",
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


def _cannot_meet_both(
    rows: MeasuredRows,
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
    return InputError(
        *("no cost meets both ", Option("max_error", max_error), " and "),
        *(Option("max_reject", max_reject), ". That error needs ", Option("max_reject", needed)),
        *(", and within that budget these rows can certify ", _as_option(lowest), "."),
    )


def _as_option(max_error: float | None) -> str | Option:
    return "no error rate" if max_error is None else Option("max_error", max_error)
