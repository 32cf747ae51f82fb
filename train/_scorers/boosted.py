"""Boosted trees, fitted by LightGBM."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from demur.card.links import TIED_LINKS
from demur.train._calibration import tempered_log_loss
from demur.train._rows import Indices, Progress
from demur.train._scorers.base import Fitted, Task
from demur.train._scorers.blend import relinked
from demur.train._scorers.trees import Floats, Nodes, TreeInputs, Trees

if TYPE_CHECKING:
    from lightgbm import Booster

_MAX_CELLS = 6_000_000  # rows times columns in one fit
_MAX_NODES = 200_000
_MAX_BINS = 60_000  # over all columns. On a wide table, trying each as a split takes most time
_MIN_ROUNDS = 25
_CHECK_EVERY = 10
_PATIENCE = 3


@dataclass(frozen=True, kw_only=True)
class BoostedRecipe:
    """All folds grow together, and stop at the round that is best for all."""

    name: str = "boosted"
    rate: float = 0.08
    max_trees: int = 2400

    def suits(self, task: Task) -> bool:
        is_tied = task.criterion.objective.link in TIED_LINKS
        return not is_tied and len(task.rows) >= 100 and self._n_rounds(task) >= _MIN_ROUNDS

    def needs_trial(self, task: Task) -> bool:
        return len(task.rows) > (5000 if _n_outputs(task) == 1 else 500)

    def _n_leaves(self, task: Task) -> int:
        return int(np.clip(len(task.rows) ** 0.5 / 4, 6, 96))

    def _n_rounds(self, task: Task) -> int:
        n_trees = min(self.max_trees, _MAX_NODES // (2 * self._n_leaves(task)))
        return n_trees // _n_outputs(task)

    def fit(self, task: Task, progress: Progress) -> Fitted:
        rows, n_rounds = task.rows, self._n_rounds(task)
        base = np.log(np.bincount(rows.labels, rows.weights, rows.n_classes) + 0.5, dtype="f")
        base -= base[0]
        fitted = [self._start(task, fold.train, base) for fold in task.folds]
        checked = [
            inputs(rows.at(f.valid)) for (inputs, _), f in zip(fitted, task.folds, strict=True)
        ]
        validated = np.concatenate([fold.valid for fold in task.folds])

        logits, least, n_worse = base, np.inf, 0
        for done in range(0, n_rounds, _CHECK_EVERY):
            progress(0.8 * done / n_rounds)
            pairs = zip(fitted, checked, strict=True)
            logits = logits + np.vstack([_grow(booster, x) for (_, booster), x in pairs])
            loss, n_worse = tempered_log_loss(logits, rows, validated), n_worse + 1
            if loss < least * 0.999 - 1e-4:
                least, n_worse, best, n_best = loss, 0, logits, done + _CHECK_EVERY
            if n_worse == _PATIENCE:
                break

        shipped = of_last_fold = _trees(task, *fitted[-1], base, n_best)
        if task.n_refits:
            inputs, booster = self._start(task, task.everything, base)
            for done in range(n_best):
                progress(0.8 + 0.2 * done / n_best)
                booster.update()
            shipped = _trees(task, inputs, booster, base, n_best)
        return relinked(task, shipped, best, of_last_fold)

    def _start(self, task: Task, index: Indices, base: Floats) -> tuple[TreeInputs, "Booster"]:
        import lightgbm

        rows, n_outputs = task.rows, _n_outputs(task)
        n_columns = rows.numbers.shape[1] + 4 * rows.codes.shape[1]
        index = np.random.default_rng(task.seed).permutation(index)[: _MAX_CELLS // n_columns]
        inputs, x = TreeInputs.learn(rows, index)
        settings = {
            "objective": "binary" if n_outputs == 1 else "multiclass",
            "num_class": n_outputs,
            "learning_rate": max(self.rate, min(15 / self._n_rounds(task), 0.3)),
            "num_leaves": self._n_leaves(task),
            "max_bin": int(np.clip(_MAX_BINS // x.shape[1], 31, 255)),
            "min_data_in_leaf": 10,
            "lambda_l2": 3.0,
            "feature_fraction_bynode": 0.5,
            "bagging_fraction": 0.8,
            "bagging_freq": 1,
            "use_missing": False,
            "feature_pre_filter": False,
            "force_col_wise": True,
            "deterministic": True,
            "num_threads": 1,
            "seed": task.seed % 2**31,
            "metric": "None",
            "verbose": -1,
        }
        start = base[-n_outputs:].repeat(len(index))  # class by class
        data = lightgbm.Dataset(
            x, rows.labels[index], weight=rows.weights_at(index), init_score=start, params=settings
        )
        return inputs, lightgbm.Booster(settings, data)


def _trees(
    task: Task, inputs: TreeInputs, booster: "Booster", base: Floats, n_rounds: int
) -> Trees:
    """Return the trees of a booster's first rounds."""
    n_classes = task.rows.n_classes
    dumped = booster.free_dataset().dump_model(n_rounds)["tree_info"]
    classes = range(n_classes)[-_n_outputs(task) :]
    trees = [
        _nodes(tree["tree_structure"], classes[at % len(classes)], n_classes)
        for at, tree in enumerate(dumped)
    ]
    n_visited = sum(1.5 * np.log2(len(tree.left) + 1) for tree in trees)
    return Trees(inputs, trees, base, False, partial(_logits, booster, 0, n_rounds), n_visited)


def _n_outputs(task: Task) -> int:
    """Two classes need one score."""
    return 1 if task.rows.n_classes == 2 else task.rows.n_classes


def _grow(booster: "Booster", x: Floats) -> NDArray[np.float64]:
    """Grow some more rounds, and return what they add to the logits of `x`."""
    done = booster.current_iteration()
    for _ in range(_CHECK_EVERY):
        booster.update()
    return _logits(booster, done, _CHECK_EVERY, x) * (booster.current_iteration() > done)


def _logits(booster: "Booster", start: int, n_rounds: int, x: Floats) -> NDArray[np.float64]:
    raw = np.asarray(booster.predict(x, start, n_rounds, raw_score=True, num_threads=1))
    return raw if raw.ndim == 2 else np.column_stack([np.zeros_like(raw), raw])


def _nodes(root: dict[str, Any], of_class: int, n_classes: int) -> Nodes:
    nodes, left = [root], []
    for node in nodes:  # which grows, level by level
        left.append(len(nodes) if "left_child" in node else -1)
        nodes += [node[side] for side in ("left_child", "right_child") if side in node]
    values = np.zeros((len(nodes), n_classes), np.float32)
    values[:, of_class] = [node.get("leaf_value", 0) for node in nodes]
    return Nodes(
        feature=np.array([node.get("split_feature", 0) for node in nodes]),
        threshold=np.array([node.get("threshold", 0.0) for node in nodes]),
        left=np.array(left),
        right=np.array(left) + 1,
        values=csr_array(values),
    )
