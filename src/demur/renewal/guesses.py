"""What a model says of logged rows, and which of them a policy would accept."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from demur.card.promises import LEAST_DOUBT, Recalibration
from demur.export.graph.saving import with_card
from demur.policy.cost import rejects
from demur.policy.policy import Policy
from demur.policy.promises import Promise
from demur.renewal.rows import LoggedRows
from demur.review.account.cases import Mask
from demur.review.account.likelihood import Floats
from demur.runtime.runner import Runner
from demur.tables.sources import read_table


def as_trained(model: Runner) -> Runner:
    """Return a model without its recalibration, so that a new one replaces it and adds nothing."""
    if model.card.recalibration is None:
        return model
    return with_card(model, model.card.replace(recalibration=None))


@dataclass(frozen=True)
class Guesses:
    """The best guesses of a model that has no recalibration.

    Attributes:
        may_be_accepted: false where the model rejects a row at any cost.
        verdict_probability: -1 where the verdict is no class. None without a shortlist.
    """

    rows: LoggedRows
    index: NDArray[np.int64]
    names: NDArray[np.object_]
    confidence: Floats
    novelty: Floats
    may_be_accepted: Mask
    verdict_probability: NDArray[np.float32] | None

    @classmethod
    def of(cls, model: Runner, rows: LoggedRows) -> "Guesses":
        inputs = model.reader.from_table(read_table(rows.table), keep_unreadable=True)
        decided, classes, verdict_probability = model.decide(inputs, 1.0), model.card.classes, None
        if model.card.shortlist and decided.probabilities is not None:
            position = {name: at for at, name in enumerate(classes)}
            at = np.array([position.get(name, -1) for name in rows.verdicts])
            verdict_probability = np.where(
                at < 0, -1, decided.probabilities[np.arange(len(at)), at]
            )
        return cls(
            rows=rows,
            index=decided.class_index,
            names=np.array(classes, object)[decided.class_index],
            confidence=decided.confidence.astype(float),
            novelty=np.zeros(len(inputs)) if decided.novelty is None else decided.novelty.max(1),
            may_be_accepted=decided.has_reason("", "uncertain") & (decided.confidence > 0),
            verdict_probability=verdict_probability,
        )

    @property
    def terms(self) -> Floats:
        """[rows, 3]: what a recalibration multiplies by its slope, intercept and `off_topic`."""
        log_odds = logit(self.confidence.clip(LEAST_DOUBT, 1 - LEAST_DOUBT))
        return np.column_stack([log_odds, np.ones(len(log_odds)), -self.novelty])

    def recalibrated(self, fitted: Recalibration | None) -> Floats:
        """Return the confidence that the graph would give, and 0 where it rejects at any cost."""
        confidence = self.confidence
        if fitted is not None:
            confidence = expit(self.terms @ [fitted.slope, fitted.intercept, fitted.off_topic])
        return np.where(self.may_be_accepted, confidence, 0)

    def confidence_under(self, policy: Policy) -> NDArray[np.float32]:
        return self.recalibrated(policy.card.recalibration).astype(np.float32)

    def costs_under(self, policy: Policy) -> Floats:
        by_class = np.array([policy.class_costs.get(name, 1.0) for name in policy.card.classes])
        return np.minimum(policy.costs_at(self.rows.stakes), by_class[self.index])

    def accepted_by(self, policy: Policy) -> Mask:
        return ~rejects(self.confidence_under(policy), self.costs_under(policy))

    def under(self, promise: Promise | None) -> Mask:
        """Return which rows a promise is about, if they are accepted."""
        is_covered = np.ones(len(self.names), bool)
        if promise and promise.best_guess is not None:
            is_covered &= self.names == promise.best_guess
        if promise and promise.column is not None:
            is_covered &= self.rows.segments == promise.value
        return is_covered
