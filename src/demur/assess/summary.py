"""Results as sentences and small tables, which the commands print and a notebook shows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from html import escape

from demur.assess.results import Comparison, CostResult, Evaluation, Tuning
from demur.common.errors import quoted
from demur.common.notebook import as_html
from demur.policy.promises import CHEAPEST_GUESS, amount, guarantee_words, shortlist_words

Row = dict[str, str]


@dataclass(frozen=True)
class Section:
    """A sentence, and perhaps a table under it, with each row's cells by their heading."""

    text: str
    rows: list[Row] = field(default_factory=list)


def as_notebook_html(sections: list[Section]) -> str:
    return "".join(
        as_html(section.text, section.rows) if section.rows else f"<p>{escape(section.text)}</p>"
        for section in sections
    )


def tuning_summary(tuning: Tuning) -> list[Section]:
    cost = "Each row's own cost" if tuning.cost_per_row else f"Cost {tuning.cost:g}"
    lines = [f"{cost} rejects {tuning.reject_rate:.1%} of these {tuning.rows:,} rows."]
    if tuning.accepted_error is not None:
        lines[0] += f" Of the rest, {tuning.accepted_error:.1%} are wrong."
    if tuning.guarantee:
        lines.append(guarantee_words(tuning.guarantee))
    if tuning.shortlist:
        lines.append(shortlist_words(tuning.shortlist))
    if bill := tuning.bill:
        lines.append(
            f"The bill is {amount(bill.total)}, against {amount(bill.review_everything)} for "
            f"reviewing everything and {amount(bill.review_nothing)} for reviewing nothing."
        )
    return [Section(line) for line in (*lines, tuning.assumptions)]


def evaluation_summary(evaluation: Evaluation) -> list[Section]:
    first = evaluation.costs[0]
    results = sorted(evaluation.costs, key=lambda at: (not at.cost_per_row, at.cost))
    risk = "priced risk" if evaluation.priced else "risk"
    grouped = "" if evaluation.groups is None else f" in {evaluation.groups:,} groups"
    at_first = "At each row's own cost" if first.cost_per_row else f"At cost {first.cost:g}"
    sections = [
        Section(
            f"On {evaluation.rows:,} rows{grouped}, with 95% intervals:",
            [{"cost": _cost(at)} | _rates(at, risk) | _baselines(at) for at in results],
        )
    ]
    if evaluation.review_price is None and abs(first.cost - first.reject_all_risk) > 1e-9:
        sections.append(
            Section(
                f"Cost {first.cost:g} is a tuned threshold, so its reviews are billed at their "
                f"price, {first.reject_all_risk:g}."
            )
        )
    if first.cost_per_row:
        sections.append(Section("Risk weighs large and small stakes alike, so choose by the bill."))
    sections += _money(first, at_first)
    if first.against:
        text = "Against the other model (a negative difference favours this one):"
        sections.append(Section(text, [_comparison(at, risk) for at in results]))
    sections += _segments(evaluation, at_first, risk)
    counts = [
        {"class": c.name} | {k: f"{n:,}" for k, n in c.model_dump(exclude={"name"}).items()}
        for c in first.classes
    ]
    sections.append(Section(f"{at_first}:", counts))
    return sections + [Section(line) for line in _closing_lines(evaluation)]


def _money(first: CostResult, at_first: str) -> list[Section]:
    if (bill := first.bill) is None:
        return []
    n_rows = sum(each.rows for each in first.classes)

    def line(name: str, reviews: float, mistakes: float, a_row: str = "") -> Row:
        total = reviews + mistakes
        amounts = {"reviews": reviews, "mistakes": mistakes, "bill": total}
        cells = {heading: f"{money:,.2f}" for heading, money in amounts.items()}
        return {"policy": name, **cells, "a row": a_row or amount(total / n_rows)}

    own = _ranged(bill.per_row, bill.per_row_interval, amount)
    lines = [line("this model", bill.reviews, bill.mistakes, own)]
    if first.against and (theirs := first.against.bill):
        other = _ranged(theirs.per_row, theirs.per_row_interval, amount)
        lines.append(line("the other model", theirs.reviews, theirs.mistakes, other))
    lines.append(line("review everything", bill.review_everything, 0))
    lines.append(line("review nothing", 0, bill.review_nothing))
    return [Section(f"{at_first}, in money:", lines)]


def _segments(evaluation: Evaluation, at_first: str, risk: str) -> list[Section]:
    if evaluation.by is None:
        return []
    rows = [
        {"segment": segment.name or "(empty)", "rows": f"{segment.rows:,}"}
        | _rates(segment.costs[0], risk)
        for segment in evaluation.segments
    ]
    worse = [Section(line) for line in worse_segments(evaluation)]
    return [Section(f"{at_first}, by {quoted(evaluation.by)}:", rows), *worse]


def worse_segments(evaluation: Evaluation) -> list[str]:
    names = {"error": "error among accepted rows", "risk": "risk"}
    return [
        f"{quoted(segment.name)} is clearly worse than the rest in "
        f"{' and in '.join(names[figure] for figure in segment.worse)}."
        for segment in evaluation.segments
        if segment.worse
    ]


def _closing_lines(evaluation: Evaluation) -> list[str]:
    error = evaluation.calibration_error
    lines = [
        f"Calibration error {'-' if error is None else f'{error:.1%}'}, "
        f"AURC {evaluation.aurc:.4f}, AUGRC {evaluation.augrc:.4f}, "
        f"unfamiliar rows {evaluation.unfamiliar_rows:,}."
    ]
    if listed := evaluation.costs[0].shortlist:
        covered = _ranged(listed.coverage, listed.coverage_interval, "{:.1%}".format)
        lines.append(
            f"Shortlists hold the true class for {covered} of rejected rows, with "
            f"{listed.mean_size:.2f} classes on average."
        )
    if evaluation.guarantee:
        lines.append(f"Promised: {guarantee_words(evaluation.guarantee)}")
    return lines + [CHEAPEST_GUESS] * evaluation.priced


def _cost(at: CostResult | Comparison) -> str:
    return "per row" if at.cost_per_row else f"{at.cost:g}"


def _rates(at: CostResult, risk: str) -> Row:
    percent = "{:.1%}".format
    return {
        risk: _ranged(at.risk, at.risk_interval, "{:.4f}".format),
        "rejected": _ranged(at.reject_rate, at.reject_rate_interval, percent),
        "accepted accuracy": _ranged(at.accepted_accuracy, at.accepted_accuracy_interval, percent),
    } | ({"bill a row": amount(at.bill.per_row)} if at.bill else {})


def _baselines(at: CostResult) -> Row:
    """With prices they are the same on every line, and have a table of their own."""
    if at.bill:
        return {}
    return {
        "never reject": f"{at.never_reject_risk:.4f}",
        "reject all": f"{at.reject_all_risk:.4f}",
    }


def _comparison(at: CostResult, risk: str) -> Row:
    other = at.against
    assert other is not None
    its = {f"its {risk}": f"{other.risk:.4f}"}
    difference = _ranged(other.risk_difference, other.risk_difference_interval, "{:+.4f}".format)
    if other.bill:
        its = {"its bill": amount(other.bill.total)}
        difference = _ranged(
            other.bill_difference, other.bill_difference_interval, "{:+,.2f}".format
        )
    return {
        "cost": _cost(at),
        "its cost": _cost(other),
        **its,
        "difference": difference,
        "changed decisions": f"{other.changed_decisions:,}",
    }


def _ranged(
    value: float | None, interval: Sequence[float] | None, show: Callable[[float], str]
) -> str:
    if value is None or interval is None:
        return "-"
    return f"{show(value)} ({show(interval[0])} to {show(interval[1])})"
