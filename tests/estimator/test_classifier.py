"""`demur.sklearn`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator
from support import claims, complaints
from xgboost import XGBClassifier

import demur
from demur import InputError
from demur.sklearn import RejectingClassifier, _convert, risk_scorer

pytestmark = pytest.mark.filterwarnings("ignore")

EXCEPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": (
        "rows are split at random for calibration, so a weight of 2 equals a repeated row only "
        "on average; the check also has fewer rows than demur trains on"
    )
}
WRAPPED_EXCEPTIONS = EXCEPTIONS | {
    "check_estimators_nan_inf": "a row with a NaN that the estimator cannot take is rejected, "
    "where the check wants an error for all the rows"
}


@pytest.mark.parametrize(
    ("estimator", "exceptions"),
    [(None, EXCEPTIONS), (LogisticRegression(), WRAPPED_EXCEPTIONS)],
    ids=["own", "wrapped"],
)
def test_it_passes_scikit_learns_checks(estimator, exceptions):
    classifier = RejectingClassifier(preset="fast", estimator=estimator)
    results = check_estimator(classifier, expected_failed_checks=exceptions, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.parametrize("seed", range(6))
def test_a_cell_that_is_no_value_is_refused_wherever_the_split_puts_it(seed):
    X = np.random.default_rng(0).random((40, 2)).astype(object)
    X[0, 0] = {"a": 1}
    classifier = RejectingClassifier(estimator=LogisticRegression(), random_state=seed)
    with pytest.raises(TypeError, match="string or a number, got dict"):
        classifier.fit(X, np.arange(40) % 2)


def split(rows, target):
    X = pd.DataFrame(rows).replace("", np.nan)
    return X, X.pop(target)


def test_a_frame_with_text_and_dates_gives_the_usual_file(tmp_path):
    X, teams = split(complaints(600), "team")
    y = teams.map({"billing": 10, "delivery": 9, "repair": -1})
    X.index = X.index[::-1].rename("ticket")
    classifier = RejectingClassifier(0.2, preset="fast").fit(X, y)
    guesses, decisions = classifier.predict(X), classifier.decide(X)
    assert guesses.dtype == y.dtype
    assert np.mean(guesses == y) > 0.8
    assert (classifier.classes_[classifier.predict_proba(X).argmax(axis=1)] == guesses).all()
    assert decisions.to_pandas().index.equals(X.index)

    pickle.loads(pickle.dumps(classifier)).save(tmp_path / "model.onnx")
    model = demur.load(tmp_path / "model.onnx")
    assert (model.card.target, model.card.cost) == ("team", 0.2)
    assert {"text", "date"} <= {kind.name for kind in model.card.kinds.values()}
    assert model.predict(X).prediction.tolist() == decisions.prediction.tolist()
    risk = demur.evaluate(model, X.assign(team=y.to_numpy()), cost=0.2).costs[0].risk
    assert risk_scorer(0.2)(classifier, X, y) == pytest.approx(-risk)


def table(n_rows, seed):
    X, y = split(claims(n_rows, seed), "outcome")
    return X.astype({"region": "category", "channel": "category"}).assign(big=X.amount > 700), y


def prepared(last):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    texts = make_pipeline(SimpleImputer(strategy="constant"), OneHotEncoder())
    steps = (numbers, ["amount", "age"]), (texts, ["region", "channel"])
    return make_pipeline(make_column_transformer(*steps, remainder="passthrough"), last)


def lightgbm():
    return LGBMClassifier(n_estimators=30, n_jobs=1, verbose=-1)


@pytest.mark.parametrize(
    "estimator",
    [
        lightgbm(),
        XGBClassifier(n_estimators=10, n_jobs=1, enable_categorical=True),
        prepared(LogisticRegression()),
        prepared(lightgbm()),
        prepared(RandomForestClassifier(20, min_samples_leaf=3, random_state=0)),
    ],
    ids=["lightgbm", "xgboost", "regression pipeline", "lightgbm pipeline", "forest pipeline"],
)
def test_an_estimator_is_fitted_converted_and_calibrated(estimator):
    classifier = RejectingClassifier(0.2, estimator=estimator).fit(*table(800, 0))
    X, y = table(1500, 1)
    theirs = classifier.classes_[classifier.estimator_.predict_proba(X).argmax(axis=1)]
    assert np.mean(classifier.predict(X) == theirs) > 0.995
    assert classifier.decide(X).confidence.mean() == pytest.approx(classifier.score(X, y), abs=0.05)
    assert classifier.model_.card.validation.rows == pytest.approx(200, abs=3)


def forest(kind=RandomForestClassifier):
    return kind(5, min_samples_leaf=3, random_state=0)


def missing_means_low(n_rows=1500):
    """In 2% of the rows the first column is missing, and the class is that of its low values."""
    x = np.random.default_rng(0).normal(size=(n_rows, 2))
    y = x[:, 0] > 0
    x[np.flatnonzero(~y)[::25], 0] = np.nan
    return pd.DataFrame(x, columns=["a", "b"]), y


@pytest.mark.parametrize(
    "estimator",
    [
        forest(),
        BaggingClassifier(forest(), 2, random_state=0),
        BaggingClassifier(n_estimators=3, random_state=0),
        VotingClassifier(
            [("a", forest()), ("b", forest(ExtraTreesClassifier)), ("c", lightgbm())],
            voting="soft",
            flatten_transform=False,
        ),
        CalibratedClassifierCV(make_pipeline(StandardScaler(), forest()), cv=2),
        StackingClassifier([("a", forest())], cv=2),
    ],
    ids=["alone", "bagged", "bagged trees", "voting", "calibrated", "stacked"],
)
def test_a_forest_sends_missing_values_where_it_learnt_to(estimator):
    X, y = missing_means_low()
    decided = RejectingClassifier(0.3, estimator=estimator).fit(X, y).decide(X[X.a.isna()])
    assert np.mean(decided.prediction == "False") > 0.9


def test_a_conversion_that_is_wrong_only_on_a_few_missing_values_is_refused(monkeypatch):
    def always_left(scope, operator, container):
        convert_trees(scope, operator, container)
        for entry in (entry for node in container.nodes for entry in node.attribute):
            if entry.name == "nodes_missing_value_tracks_true":
                entry.ints[:] = [1] * len(entry.ints)

    convert_trees, (X, y) = _convert._convert_trees, missing_means_low()
    monkeypatch.setattr(_convert, "_convert_trees", always_left)
    with pytest.raises(InputError, match=r"only \d+% of the rows with a missing value"):
        RejectingClassifier(estimator=forest()).fit(-X, y)


def machines(seed):
    """Eight similar rows for each of 80 machines, whose class is chance."""
    rng, groups = np.random.default_rng(seed), np.arange(640) // 8
    X = rng.normal(size=(80, 4))[groups] + 0.02 * rng.normal(size=(640, 4))
    return X, rng.integers(2, size=80)[groups], groups


@pytest.mark.parametrize("estimator", [None, forest()], ids=["own", "wrapped"])
def test_a_group_is_never_split_between_fitting_and_calibration(estimator):
    (X, y, groups), new = machines(0), machines(1)[0]
    classifier = RejectingClassifier(preset="fast", estimator=estimator)
    assert classifier.fit(X, y).decide(new).rejected.mean() < 0.8
    assert classifier.fit(X, y, groups=groups).decide(new).rejected.mean() > 0.95


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_with_several_metrics_passes_the_weights_on(routing):
    X, y = np.zeros((200, 1)), np.arange(200) % 2
    X[::7] = 1e-3
    with config_context(enable_metadata_routing=routing):
        steps, scorer = [StandardScaler(), LogisticRegression()], risk_scorer(0.3)
        classifier = RejectingClassifier(estimator=make_pipeline(*steps))
        if routing:
            scorer.set_score_request(sample_weight=True)
            for each, asks in zip([*steps, classifier], [False, True, True], strict=True):
                each.set_fit_request(sample_weight=asks)
        scoring = {"risk": scorer} | ({} if routing else {"accuracy": "accuracy"})
        search = GridSearchCV(
            classifier, {"cost": [0.3]}, scoring=scoring, refit="risk", cv=GroupKFold(2)
        )
        search.fit(X, y, sample_weight=1 + 8 * y, groups=np.arange(200) // 10)
    assert search.best_score_ == pytest.approx(-0.1, abs=0.01)


def test_metadata_routing_brings_the_groups_to_fit():
    X, y, groups = machines(0)
    search = GridSearchCV(RejectingClassifier(estimator=forest()), {}, cv=GroupKFold(2))
    with config_context(enable_metadata_routing=True):
        search.fit(X, y, groups=groups)
    assert search.best_estimator_.decide(machines(1)[0]).rejected.mean() > 0.95


def test_a_frozen_estimator_is_only_calibrated():
    X, y = table(400, 0)
    fitted = lightgbm().fit(X, y == "pay")
    X, y = table(300, 1)
    classifier = RejectingClassifier(estimator=FrozenEstimator(fitted)).fit(X, y == "pay")
    assert classifier.model_.card.validation.rows == 300
    assert classifier.predict(X).tolist() == fitted.predict(X).tolist()


def test_a_vectorisers_column_is_text_with_words_for_reasons(caplog):
    X, y = split(complaints(400), "team")
    name = X.select_dtypes(exclude="number").map(lambda cell: str(cell).count(" ")).mean().idxmax()
    X = X[[name]].fillna("")
    words = make_column_transformer((TfidfVectorizer(), name))
    classifier = RejectingClassifier(estimator=make_pipeline(words, LogisticRegression())).fit(X, y)
    (because,) = classifier.decide(pd.DataFrame({name: ["help my parcel"]}), explain=1).because
    assert because[0].words[0] == "parcel"
    assert classifier.model_.card.known_categories == {name: []}
    assert "not seen in training" not in caplog.text


@pytest.mark.parametrize("estimator", [None, LogisticRegression()], ids=["own", "wrapped"])
def test_weights_set_the_class_shares(estimator):
    X, y = np.random.default_rng(0).normal(size=(800, 1)), np.arange(800) % 2
    classifier = RejectingClassifier(preset="fast", estimator=estimator).fit(X, y, 1 + 3 * y)
    assert classifier.predict_proba(X)[:, 1].mean() == pytest.approx(0.8, abs=0.04)


def test_a_search_chooses_by_risk():
    X, y = table(600, 0)
    classifier = RejectingClassifier(estimator=DecisionTreeClassifier(random_state=0))
    pipeline = make_pipeline(FunctionTransformer(lambda X: X[["amount", "age"]]), classifier)
    grid = {"rejectingclassifier__estimator__max_depth": [1, 3]}
    search = GridSearchCV(pipeline, grid, scoring=risk_scorer(0.3), cv=2).fit(X, y)
    assert list(search.best_params_.values()) == [3]
    assert -0.3 < search.best_score_ < 0
    assert cross_val_score(prepared(LogisticRegression()), X, y, scoring=risk_scorer(0)).max() == 0


def test_the_scorer_rejects_by_a_plain_classifiers_probabilities():
    X, y = [[0]] * 4 + [[1]] * 2, list("aaabab")
    tree = DecisionTreeClassifier().fit(X, y)
    assert risk_scorer(0.3)(tree, X, y) == pytest.approx(-(1 + 2 * 0.3) / 6)
    assert risk_scorer(0.3)(tree, X, y, sample_weight=[0, 0, 0, 1, 0, 0]) == -1


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (LinearRegression(), "must be a classifier"),
        (make_pipeline(FunctionTransformer(np.tanh), LogisticRegression()), "does not convert"),
    ],
)
def test_an_estimator_that_cannot_be_wrapped_is_refused(estimator, message):
    X, y = table(100, 0)
    with pytest.raises(InputError, match=message):
        RejectingClassifier(estimator=estimator).fit(X[["amount"]], y)


def test_a_conversion_that_decides_otherwise_is_refused():
    """XGBoost reads a zero in a sparse matrix as missing, and the graph reads it as zero."""
    X, y = table(600, 0)
    columns = make_column_transformer(
        (OneHotEncoder(), ["region"]), ("passthrough", ["amount"]), sparse_threshold=1
    )
    pipeline = make_pipeline(columns, XGBClassifier(n_estimators=20, n_jobs=1))
    with pytest.raises(InputError, match="agrees with it on only"):
        RejectingClassifier(estimator=pipeline).fit(X, y)
