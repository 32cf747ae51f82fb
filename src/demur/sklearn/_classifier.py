"""`RejectingClassifier` and its risk: scikit-learn's conventions around `fit` and `wrap`."""

from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, check_array, check_random_state, column_or_1d, get_tags
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted, validate_data

from demur.common.errors import InputError, Option
from demur.common.files import FilePath, replacing
from demur.policy.cost import DEFAULT_COST, check_cost, rejects
from demur.policy.tied import why_tied
from demur.runtime.decisions import Decisions
from demur.runtime.model import Model, runner_of
from demur.sklearn._labelled import LabelledArrays
from demur.sklearn._own import wrap_estimator
from demur.tables.cells import Vocabulary
from demur.tables.table import find_columns


class RejectingClassifier(ClassifierMixin, BaseEstimator):
    """A classifier with a rejector. `predict` gives best guesses, and `decide` also rejects.

    Args:
        cost: the price of a rejection over the price of a mistake. The default is 0.1.
        estimator: a scikit-learn, LightGBM or XGBoost classifier or pipeline, to use in place of
            demur's own. A clone is fitted, converted to ONNX and calibrated. One that is fitted
            already goes inside `sklearn.frozen.FrozenEstimator`, and all rows then calibrate it.
        calibration_share: the share of the rows that calibrate `estimator` and do not fit it.
        preset: how long demur's own model trains: "fast", "standard", "best" or "paper".
        options: other keyword arguments of `demur.train.fit`, such as {"text": ["notes"]}, or with
            an estimator those of `demur.export.wrap`.
        random_state: the seed of demur's own model, or of the split for `estimator`.

    Attributes:
        model_: the `demur.Model`, which `demur.evaluate`, `tune` and `score` take.
        estimator_: the fitted `estimator`, if one was given.
    """

    __metadata_request__fit: ClassVar = {"groups": True}  # as scikit-learn's group splitters do

    def __init__(
        self,
        cost: float | None = None,
        *,
        estimator: Any = None,
        calibration_share: float = 0.25,
        preset: str = "standard",
        options: dict[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.cost = cost
        self.estimator = estimator
        self.calibration_share = calibration_share
        self.preset = preset
        self.options = options
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """`X` is a frame, which may hold categories, text and dates, or an array.

        Rows that share a value in `groups`, such as a customer's, are never split between fitting
        and calibration.
        """
        frame = self._frame(X, reset=True, y=y)
        options, seed = {"cost": self.cost, **(self.options or {})}, self._seed()
        if groups is not None and options.get("group") is not None:
            raise InputError("give ", Option("groups"), " or the option ", Option("group"), ".")
        if self.estimator is not None and (name := options.pop("group", None)) is not None:
            groups = frame.iloc[:, find_columns([name], list(frame.columns), "X")[0]]
        rows = LabelledArrays.of(frame, y, sample_weight, groups)
        if self.estimator is None:
            self.classes_, self.model_ = rows.classes, self._trained(rows, seed, options)
        else:
            self.estimator_, self.classes_, self.model_ = wrap_estimator(
                self.estimator, X, rows, self.calibration_share, seed, options
            )
        vocabulary = Vocabulary(self.model_.card.classes)
        positions = {vocabulary.text(label): at for at, label in enumerate(self.classes_)}
        self._positions = {name: positions[name] for name in self.model_.card.classes}
        return self

    def _trained(self, rows: LabelledArrays, seed: int, options: dict[str, Any]) -> Model:
        from demur.train import fit

        table, options = rows.table(), {"preset": self.preset, "seed": seed, **options}
        if rows.weights is not None:
            options["weight"] = rows.unused_name("sample_weight")
            table[options["weight"]] = rows.weights
        if rows.groups is not None:
            options["group"] = rows.unused_name("group")
            table[options["group"]] = rows.groups
        return Model(runner_of(fit(table, rows.target, **options)))

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return check_random_state(self.random_state).randint(2**31)

    def decide(self, X: Any, cost: Any = None, *, explain: int | None = None) -> Decisions:
        """As `Model.predict`. Its classes are text, as in a scored file."""
        check_is_fitted(self)
        decisions = self.model_.predict(self._frame(X, reset=False), cost, explain=explain)
        return replace(decisions, _index=X.index if isinstance(X, pd.DataFrame) else None)

    def predict(self, X: Any) -> NDArray[Any]:
        """The best guesses, in the labels' own type, also for the rows that `decide` rejects."""
        return self._labels(self.decide(X))

    def _labels(self, decisions: Decisions) -> NDArray[Any]:
        return self.classes_[[self._positions[name] for name in decisions.best_guess]]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """[rows, classes], in the order of `classes_`. Each row sums to 1."""
        estimates = self.decide(X).probabilities
        if estimates is None:
            raise InputError(f"there are no probabilities: {why_tied(self.model_.card)}")
        shares = np.zeros((len(estimates), len(self.classes_)))
        shares[:, list(self._positions.values())] = estimates.astype(float) + 1e-300
        return shares / shares.sum(axis=1, keepdims=True)

    def save(self, path: FilePath) -> None:
        """Write the usual model file."""
        check_is_fitted(self)
        with replacing(path) as file:
            file.write(runner_of(self.model_).content)

    def _frame(self, X: Any, **checks: Any) -> pd.DataFrame:
        """With the columns' names from fitting, or else x0, x1 and so on, and without an index."""
        if hasattr(X, "columns"):
            frame = X if isinstance(X, pd.DataFrame) else X.to_pandas()
            validate_data(self, frame, skip_check_array=True, **checks)
        else:
            cells = np.array(X, object) if isinstance(X, list | tuple) else X
            cells = check_array(cells, dtype=None, ensure_all_finite="allow-nan", estimator=self)
            validate_data(self, cells, skip_check_array=True, **checks)
            frame = pd.DataFrame(cells).infer_objects()
        names = getattr(self, "feature_names_in_", [f"x{at}" for at in range(frame.shape[1])])
        return frame.set_axis(names, axis=1).reset_index(drop=True)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        if self.estimator is not None:
            theirs = get_tags(self.estimator).input_tags
            tags.input_tags.allow_nan, tags.input_tags.string = theirs.allow_nan, theirs.string
        return tags


class _RiskScorer(BaseEstimator):
    """It has `set_score_request` and the rest of metadata routing from its base."""

    __metadata_request__score: ClassVar = {"estimator": UNUSED}

    def __init__(self, cost: float) -> None:
        self.cost = cost

    def __call__(
        self, estimator: Any, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        return self.score(estimator, X, y, sample_weight)

    def _accept_sample_weight(self) -> bool:
        """A search with several metrics asks this of each, unless metadata routing is on."""
        return True

    def score(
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
