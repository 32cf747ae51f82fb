"""The risk as a scikit-learn scorer."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.pipeline import Pipeline
from sklearn.utils import column_or_1d

from demur.policy.cost import DEFAULT_COST, check_cost, rejects
from demur.sklearn._classifier import RejectingClassifier


@dataclass(frozen=True)
class _RiskScorer:
    cost: float

    def __call__(
        self, estimator: Any, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        guesses, rejected = self._decide(estimator, X)
        losses = np.where(rejected, self.cost, guesses != column_or_1d(y))
        weights = None if sample_weight is None else np.asarray(sample_weight, float)
        return -float(np.average(losses, weights=weights))

    def _decide(self, estimator: Any, X: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        if hasattr(estimator, "best_estimator_"):
            return self._decide(estimator.best_estimator_, X)
        if isinstance(estimator, Pipeline):
            return self._decide(
                estimator[-1], estimator[:-1].transform(X) if estimator.steps[1:] else X
            )
        if isinstance(estimator, RejectingClassifier):
            decisions = estimator.decide(X, self.cost)
            return estimator._labels(decisions), decisions.rejected
        estimates = np.asarray(estimator.predict_proba(X), np.float32)
        guesses = estimator.classes_[estimates.argmax(axis=1)]
        return guesses, rejects(estimates.max(axis=1), self.cost)


def risk_scorer(cost: float = DEFAULT_COST) -> _RiskScorer:
    """A value for `scoring=`: minus the risk at this cost, since scikit-learn takes the highest.

    A rejection counts `cost` and an accepted mistake 1. Any other classifier than a
    `RejectingClassifier` rejects by the same rule on its own `predict_proba`.
    """
    return _RiskScorer(check_cost(cost))
