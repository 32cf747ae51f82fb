"""Extremely randomised trees, fitted by scikit-learn. They suit classes in small patches."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from demur.card.links import TIED_LINKS
from demur.train._rows import Indices, Progress, Rows
from demur.train._scorers.base import Fitted, Task
from demur.train._scorers.blend import relinked
from demur.train._scorers.trees import Floats, Nodes, TreeInputs, Trees

_MIN_ROWS = 400  # with fewer it seldom adds to the other members
_MAX_ROWS = 30_000
_MIN_TREES = 24
_MIN_REPEATED = 0.02
_MAX_RECALLED_ROWS = 12_000
_MAX_COLUMNS = 300
_MAX_CLASSES = 50
_SMOOTHING = 0.04  # of the prior, in every estimate, since a class may get no tree's vote


@dataclass(frozen=True, kw_only=True)
class ForestRecipe:
    """`max_entries` bounds the nodes and the leaves' values together, and so the file's size."""

    name: str = "forest"
    n_trees: int = 60
    max_entries: int = 300_000

    def suits(self, task: Task) -> bool:
        rows, is_tied = task.rows, task.criterion.objective.link in TIED_LINKS
        is_narrow = rows.numbers.shape[1] + rows.codes.shape[1] <= _MAX_COLUMNS
        least = 100 if _recalls(rows) else _MIN_ROWS
        is_small = least <= len(rows) <= _MAX_ROWS and rows.n_classes <= _MAX_CLASSES
        return is_narrow and is_small and not is_tied

    def needs_trial(self, task: Task) -> bool:
        return True

    def fit(self, task: Task, progress: Progress) -> Fitted:
        logits = []
        for done, fold in enumerate(task.folds):
            progress(done / (len(task.folds) + 1))
            forest = self._grow(task, fold.train)
            logits.append(forest.scores(task.rows.at(fold.valid)))
        shipped = self._grow(task, task.everything) if task.n_refits else forest
        return relinked(task, shipped, np.vstack(logits), of_last_fold=forest)

    def _grow(self, task: Task, index: Indices) -> Trees:
        from sklearn.ensemble import ExtraTreesClassifier

        rows = task.rows
        n_trees, recalls = self.n_trees, _recalls(rows)
        inputs, x = TreeInputs.learn(rows, index, rated=not recalls)
        if recalls:  # the trees are grown in full, so fewer fit
            n_trees = int(np.clip(self.max_entries // len(rows), _MIN_TREES, n_trees))
        n_leaves = self.max_entries // n_trees // (3 + (rows.n_classes > 2))
        forest = ExtraTreesClassifier(
            n_trees,
            max_features=max(x.shape[1] ** -0.5, min(0.3, 20 / x.shape[1])),
            max_leaf_nodes=None if recalls else n_leaves,
            random_state=task.seed,
        ).fit(x, rows.labels[index], rows.weights_at(index))
        # Spreads the votes of the classes that these rows hold over all the classes.
        spread = np.eye(rows.n_classes, dtype=np.float32)[forest.classes_]
        trees = [
            Nodes(
                tree.feature.clip(0),
                tree.threshold,
                tree.children_left,
                tree.children_right,
                csr_array((tree.children_left < 0)[:, None] * tree.value[:, 0] @ spread / n_trees),
            )
            for tree in (each.tree_ for each in forest.estimators_)
        ]
        counts = np.bincount(rows.labels[index], minlength=rows.n_classes) + 1
        base = (_SMOOTHING * counts / counts.sum()).astype(np.float32)
        # Large trees miss the processor's cache, so their nodes count double.
        n_visited = 2 * sum(e.tree_.n_node_samples.sum() for e in forest.estimators_) / len(index)
        return Trees(inputs, trees, base, True, partial(_votes, forest, spread), n_visited, recalls)


def _recalls(rows: Rows) -> bool:
    """Where a table repeats its rows, later rows may repeat them too."""
    return len(rows.repeated) > _MIN_REPEATED * rows.n_given and len(rows) <= _MAX_RECALLED_ROWS


def _votes(forest: Any, spread: Floats, x: Floats) -> NDArray[np.float64]:
    return forest.predict_proba(x) @ spread
