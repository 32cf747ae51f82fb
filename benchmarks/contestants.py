"""demur and its peers, each trained on one table and measured on another."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from common import COSTS, WORK
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from scipy.stats import gmean
from sklearn.model_selection import StratifiedKFold

from demur.export import to_onnx
from demur.train import fit

TARGET = "label"
RISKS = [str(cost) for cost in COSTS]
MODEL = WORK / "accuracy.onnx"

Logits = Callable[[Any], np.ndarray]


def risks(wrong: np.ndarray, confidence: np.ndarray) -> dict[str, float]:
    return {str(c): round(np.where(confidence > 1 - c, wrong, c).mean(), 5) for c in COSTS}


@contextmanager
def timed(result: dict) -> Iterator[None]:
    start, start_cpu = time.perf_counter(), time.process_time()
    yield
    result["seconds"] = round(time.perf_counter() - start, 2)
    result["cpu_seconds"] = round(time.process_time() - start_cpu, 2)


def run_demur(train: pd.DataFrame, test: pd.DataFrame, preset: str, loss: str) -> dict:
    with timed(timing := {}):
        trained = fit(train, TARGET, preset=preset, loss=loss, device="cpu")
    decisions = to_onnx(trained, MODEL).predict(test.drop(columns=TARGET))
    printed = [each.risk for each in trained.card.validation.costs if each.cost in COSTS]
    measured = risks(decisions.best_guess != test[TARGET].to_numpy(), decisions.confidence)
    return measured | {"validation": round(gmean(printed), 5)} | timing


def on_folds(
    learn: Callable[[Any, np.ndarray, Any, np.ndarray], Logits],
    x: Any,
    train: pd.DataFrame,
) -> Callable[[Any, pd.DataFrame], dict]:
    """Fit five folds and a temperature out of fold. The result measures them on test rows."""
    labels, classes = pd.factorize(train[TARGET], sort=True)
    rows = x.iloc if isinstance(x, pd.DataFrame) else x
    models, out_of_fold = [], np.empty((len(labels), len(classes)))
    for inside, outside in StratifiedKFold(5, shuffle=True, random_state=0).split(x, labels):
        models.append(learn(rows[inside], labels[inside], rows[outside], labels[outside]))
        out_of_fold[outside] = models[-1](rows[outside])
    scale = minimize_scalar(
        lambda s: -log_softmax(s * out_of_fold, axis=1)[np.arange(len(labels)), labels].mean(),
        bounds=(0.05, 5),
    ).x

    def measure(x_test: Any, test: pd.DataFrame) -> dict:
        estimates = np.mean([softmax(scale * model(x_test), axis=1) for model in models], axis=0)
        wrong = classes.to_numpy()[estimates.argmax(1)] != test[TARGET].to_numpy()
        return risks(wrong, estimates.max(1))

    return measure


def as_logits(raw: np.ndarray) -> np.ndarray:
    return np.column_stack([0 * raw, raw]) if raw.ndim == 1 else raw


def boosting(n_classes: int, **more: Any) -> Callable[..., Logits]:
    """LightGBM with its default settings, stopped early."""
    settings = {"objective": "binary" if n_classes == 2 else "multiclass", "verbose": -1} | more
    settings["num_class"] = 1 if n_classes == 2 else n_classes

    def learn(x: Any, labels: np.ndarray, x_held: Any, held: np.ndarray) -> Logits:
        data, checked = lightgbm.Dataset(x, labels), [lightgbm.Dataset(x_held, held)]
        stop = lightgbm.early_stopping(30, verbose=False)
        model = lightgbm.train(settings, data, 1000, checked, callbacks=[stop])
        return lambda rows: as_logits(model.predict(rows, raw_score=True))

    return learn


def run_lightgbm(train: pd.DataFrame, test: pd.DataFrame) -> dict:
    both = pd.concat([train, test]).drop(columns=TARGET)
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
    both.columns = [f"x{j}" for j in range(both.shape[1])]
    with timed(timing := {}):
        measure = on_folds(boosting(train[TARGET].nunique()), both[: len(train)], train)
    return measure(both[len(train) :], test) | timing
