"""What `demur.evaluate` returns. `model_dump()` is what `demur evaluate --json` prints."""

from pydantic import BaseModel, ConfigDict

from demur._card import Outcome


class _Result(BaseModel):
    model_config = ConfigDict(frozen=True)


class ClassResult(_Result):
    """What became of the rows whose true label is `name`."""

    name: str
    rows: int
    right: int
    wrong: int
    rejected: int


class Comparison(_Result):
    """The other model on the same rows. A negative difference favours the evaluated model."""

    risk: float
    risk_difference: float
    risk_difference_interval: tuple[float, float]
    changed_decisions: int


class CostResult(Outcome):
    """Everything at one cost. Intervals are at 95%."""

    risk_interval: tuple[float, float]
    reject_rate_interval: tuple[float, float]
    accepted_accuracy_interval: tuple[float, float] | None
    never_reject_risk: float
    reject_all_risk: float
    classes: list[ClassResult]
    against: Comparison | None


class Evaluation(_Result):
    """`priced` says that risks weigh each mistake by the model's cost matrix."""

    rows: int
    costs: list[CostResult]
    priced: bool
    unfamiliar_rows: int
    calibration_error: float | None
    aurc: float
    augrc: float
