"""What `demur.evaluate` and `demur.tune` return, and the same in sentences and small tables.

`model_dump()` is what `--json` prints. The commands print the summaries, and a notebook shows them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from html import escape

from pydantic import BaseModel, ConfigDict

from demur.card.promises import Guarantee, Shortlist
from demur.card.training import Outcome
from demur.common.errors import quoted
from demur.common.notebook import as_html
from demur.policy.wording import CHEAPEST_GUESS, amount, guarantee_words, shortlist_words

Row = dict[str, str]


class _Result(BaseModel):
    model_config = ConfigDict(frozen=True)


class ClassResult(_Result):
    """What became of the rows whose true label is `name`.

    Attributes:
        accepted_as: the accepted rows that had it as their best guess.
        precision: the share of those that were right.
    """

    name: str
    rows: int
    right: int
    wrong: int
    rejected: int
    accepted_as: int
    precision: float | None


class Totals(_Result):
    """Amounts of money for all the rows. `total` is `reviews` plus `mistakes`."""

    total: float
    reviews: float
    mistakes: float
    review_everything: float
    review_nothing: float


class Bill(Totals):
    """The totals, and what to expect for one more row."""

    per_row: float
    per_row_interval: tuple[float, float]


class Comparison(_Result):
    """The other model on the same rows, at its `cost` and the evaluated model's prices.

    A negative difference favours the evaluated model.
    """

    cost: float
    cost_per_row: bool
    reject_rate: float
    risk: float
    risk_difference: float
    risk_difference_interval: tuple[float, float]
    changed_decisions: int
    bill: Bill | None
    bill_difference: float | None
    bill_difference_interval: tuple[float, float] | None


class ShortlistResult(_Result):
    """Among rejected rows, the share whose shortlist holds the true class, and its mean length."""

    coverage: float
    coverage_interval: tuple[float, float]
    mean_size: float


class CostResult(Outcome):
    """Everything at one threshold. Intervals are at 95%.

    Attributes:
        cost: the threshold, or with `cost_per_row` the mean of the rows' own.
        reject_all_risk: the price at which a review is billed, as a fraction of a mistake.
        bill: None unless there are prices in money.
    """

    cost_per_row: bool
    risk_interval: tuple[float, float]
    reject_rate_interval: tuple[float, float]
    accepted_accuracy_interval: tuple[float, float] | None
    never_reject_risk: float
    reject_all_risk: float
    bill: Bill | None
    shortlist: ShortlistResult | None
    classes: list[ClassResult]
    against: Comparison | None


class Figures(_Result):
    """What is measured on a set of rows. `groups` is None if each row is independent."""

    rows: int
    groups: int | None
    costs: list[CostResult]
    unfamiliar_rows: int
    calibration_error: float | None
    aurc: float
    augrc: float


class Segment(Figures):
    """The rows with one value of a column.

    `worse` lists "error" and "risk" if, at the first cost, they are clearly above the other rows'.
    """

    name: str
    worse: list[str]


class Evaluation(Figures):
    """What `demur.evaluate` measured.

    Attributes:
        priced: whether risks weigh each mistake by the model's cost matrix.
        group, by, weight: the columns that gave the groups, the segments and the weights.
        days: how many there were, if a day's rows were alike and so counted as one observation.
        guarantee: what the model's card promises.
        warnings: all that was logged as a warning on the way.
    """

    priced: bool
    review_price: float | None
    mistake_price: float | None
    stake_column: str | None
    reviewer_error: float | None
    group: str | None
    by: str | None
    weight: str | None
    days: int | None
    segments: list[Segment]
    guarantee: Guarantee | None
    warnings: list[str]

    def _repr_html_(self) -> str:
        return as_notebook_html(evaluation_summary(self))


class Tuning(_Result):
    """The cost, what it does on the given rows, and what is promised at it.

    Attributes:
        picked_cost: false if only a shortlist was asked for.
        keeps_prices: `cost` is a ceiling, under which the prices still decide each row.
        cost_per_row: those prices differ from row to row.
        class_costs: a further ceiling for the rows with each of these best guesses.
        accepted_error, bill: None if no labels were needed. The bill needs prices too.
        model: the hash of the model that was tuned.
    """

    cost: float
    picked_cost: bool
    keeps_prices: bool
    cost_per_row: bool
    class_costs: dict[str, float]
    rows: int
    reject_rate: float
    accepted_error: float | None
    assumptions: str
    guarantee: Guarantee | None
    max_reject: float | None
    shortlist: Shortlist | None
    bill: Bill | None
    review_price: float | None
    mistake_price: float | None
    stake_column: str | None
    reviewer_error: float | None
    model: str

    def _repr_html_(self) -> str:
        return as_notebook_html(tuning_summary(self))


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
    cost = f"Cost {tuning.cost:g}"
    if tuning.cost_per_row:
        cost = "Each row's own cost"
        if tuning.picked_cost:
            cost += f", up to {tuning.cost:g},"
    if tuning.class_costs:
        each = (f"{cost:g} for {quoted(name)}" for name, cost in tuning.class_costs.items())
        cost = f"{cost.rstrip(',')}, with at most {', '.join(each)},"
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
    grouped += "" if evaluation.days is None else f" of {evaluation.days:,} days"
    grouped += "" if evaluation.weight is None else f", weighted by {quoted(evaluation.weight)}"
    at_first = "At each row's own cost" if first.cost_per_row else f"At cost {first.cost:g}"
    sections = [
        Section(
            f"On {evaluation.rows:,} rows{grouped}, with 95% intervals:",
            [{"cost": _cost(at)} | _rates(at, risk) | _baselines(at) for at in results],
        )
    ]
    if error := evaluation.reviewer_error:
        sections.append(
            Section(
                f"The reviewers' own mistakes count, at {error:.1%} of reviews. That share adds to "
                "each line's cost, unless it is a tuned one."
            )
        )
    elif evaluation.review_price is None and abs(first.cost - first.reject_all_risk) > 1e-9:
        sections.append(
            Section(
                f"Cost {first.cost:g} is a tuned threshold, so its reviews are billed at their "
                f"price, {first.reject_all_risk:g}."
            )
        )
    if first.cost_per_row:
        sections.append(Section("Risk weighs large and small stakes alike, so choose by the bill."))
    sections += _money(evaluation, at_first)
    if first.against:
        text = "Against the other model (a negative difference favours this one):"
        sections.append(Section(text, [_comparison(at, risk) for at in results]))
    sections += _segments(evaluation, at_first, risk)
    counts = [
        {"class": c.name}
        | {k: f"{getattr(c, k):,}" for k in ("rows", "right", "wrong", "rejected")}
        | {"precision": "-" if c.precision is None else f"{c.precision:.1%}"}
        for c in first.classes
    ]
    sections.append(Section(f"{at_first}:", counts))
    return sections + [Section(line) for line in _closing_lines(evaluation)]


@dataclass(frozen=True)
class BillLine:
    """What one way of deciding the rows costs. Only a model's line has an interval."""

    name: str
    reviews: float
    mistakes: float
    per_row: float
    per_row_interval: tuple[float, float] | None = None

    @property
    def total(self) -> float:
        return self.reviews + self.mistakes


def bill_lines(evaluation: Evaluation) -> list[BillLine]:
    """Return the model's bill, any other model's, and those of reviewing everything and nothing.

    They are at the first cost. The list is empty without prices in money.
    """
    result, review_price = evaluation.costs[0], evaluation.review_price
    if (own := result.bill) is None or review_price is None:
        return []
    bills = {"this model": own, "the other model": result.against and result.against.bill}
    # With weights this is their sum, which the classes' counts give only after rounding.
    n_rows = own.total / own.per_row if own.per_row else sum(each.rows for each in result.classes)
    everything = own.review_everything
    reviews = review_price * n_rows if evaluation.reviewer_error else everything
    return [
        *(
            BillLine(name, bill.reviews, bill.mistakes, bill.per_row, bill.per_row_interval)
            for name, bill in bills.items()
            if bill
        ),
        BillLine("review everything", reviews, everything - reviews, everything / n_rows),
        BillLine("review nothing", 0, own.review_nothing, own.review_nothing / n_rows),
    ]


def _money(evaluation: Evaluation, at_first: str) -> list[Section]:
    rows = []
    for line in bill_lines(evaluation):
        amounts = {"reviews": line.reviews, "mistakes": line.mistakes, "bill": line.total}
        cells = {heading: f"{money:,.2f}" for heading, money in amounts.items()}
        interval = line.per_row_interval
        a_row = _ranged(line.per_row, interval, amount) if interval else amount(line.per_row)
        rows.append({"policy": line.name, **cells, "a row": a_row})
    return [Section(f"{at_first}, in money:", rows)] if rows else []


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
    if evaluation.priced:
        lines.append(CHEAPEST_GUESS)
    return lines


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
