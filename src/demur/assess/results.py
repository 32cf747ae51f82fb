"""What `demur.evaluate` and `demur.tune` return. `model_dump()` is what `--json` prints."""

from pydantic import BaseModel, ConfigDict

from demur.card.schema import Guarantee, Shortlist
from demur.card.training import Outcome


class _Result(BaseModel):
    model_config = ConfigDict(frozen=True)


class ClassResult(_Result):
    """What became of the rows whose true label is `name`."""

    name: str
    rows: int
    right: int
    wrong: int
    rejected: int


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
        group, by: the columns that gave the groups and the segments.
        guarantee: what the model's card promises.
        warnings: all that was logged as a warning on the way.
    """

    priced: bool
    review_price: float | None
    mistake_price: float | None
    stake_column: str | None
    group: str | None
    by: str | None
    segments: list[Segment]
    guarantee: Guarantee | None
    warnings: list[str]

    def _repr_html_(self) -> str:
        from demur.assess.summary import as_notebook_html, evaluation_summary

        return as_notebook_html(evaluation_summary(self))


class Tuning(_Result):
    """The cost, what it does on the given rows, and what is promised at it.

    Attributes:
        cost_per_row: stakes still decide the rows, since only a shortlist was asked for.
        accepted_error, bill: None if no labels were needed. The bill needs prices too.
        model: the hash of the model that was tuned.
    """

    cost: float
    cost_per_row: bool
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
    model: str

    def _repr_html_(self) -> str:
        from demur.assess.summary import as_notebook_html, tuning_summary

        return as_notebook_html(tuning_summary(self))
