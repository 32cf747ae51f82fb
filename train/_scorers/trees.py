"""What the two scorers of trees share: their inputs, and one description of their nodes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack
from torch import Tensor

from demur.export.graph.stage import ML_DOMAIN, Stage
from demur.train._rows import Encoded, Indices, Rows, Tensors

Floats = NDArray[np.float32]

_UNANIMOUS = 0.98
_RECALL_SLOPE = 30 / (1 - _UNANIMOUS)
_MAX_INDICATORS = 16
_MAX_CLASS_RATES = 6
_PRIOR_ROWS = 10
_N_PARTS = 5
_WORK_A_NODE = 150  # visiting one takes as long as this many multiply-adds


@dataclass(frozen=True)
class TreeInputs:
    """Each number, with 0 if missing; a flag for each of `flagged`; and a row of each code's table.

    A column of few codes gets indicators. In any other a code gets its share of the rows, and the
    rates of the commonest classes among them.
    """

    flagged: Indices
    tables: list[Floats]

    def __call__(self, rows: Encoded) -> Floats:
        looked_up = [table[codes] for table, codes in zip(self.tables, rows.codes.T, strict=True)]
        flags = np.isnan(rows.numbers[:, self.flagged])
        return np.hstack([np.nan_to_num(rows.numbers), flags, *looked_up], dtype=np.float32)

    def write(self, stage: Stage, rows: Tensors) -> str:
        blocks = [rows.values] if rows.values else []
        if rows.missing and len(self.flagged):
            flagged = stage.integers(self.flagged)
            blocks.append(stage.op("Gather", stage.cast(rows.missing), flagged, axis=1))
        for at, table in enumerate(self.tables):
            blocks.append(
                stage.op("Gather", stage.constant(table), stage.column(str(rows.codes), at))
            )
        return stage.side_by_side(blocks)

    @classmethod
    def learn(
        cls, rows: Rows, index: Indices, *, rated: bool = True
    ) -> tuple["TreeInputs", Floats]:
        """Also gives the inputs to train on, in which no row's rates hold its own label.

        Unless `rated`, a code is only its own number, so a row's inputs are the same both times.
        """
        given = np.concatenate([np.arange(rows.n_given), rows.origins])[index]
        unit = given if rows.groups is None else rows.groups[index]
        part = np.random.default_rng(0).integers(_N_PARTS, size=unit.max() + 1)[unit]
        labels, counted = rows.labels[index], index < rows.n_given
        commonest = (-np.bincount(labels, minlength=rows.n_classes)).argsort(kind="stable")
        commonest = commonest[: 1 if rows.n_classes == 2 else _MAX_CLASS_RATES]
        facts = np.column_stack([counted, (labels[:, None] == commonest) & counted[:, None]])

        tables, blocks = [], []
        for codes, n_codes in zip(rows.codes[index].T, rows.n_codes, strict=True):
            if n_codes <= _MAX_INDICATORS or not rated:
                every = np.arange(n_codes)[:, None]
                table = every == np.unique(codes) if n_codes <= _MAX_INDICATORS else every
                tables.append(table.astype(np.float32))
                blocks.append(tables[-1][codes])
                continue
            cells = part * n_codes + codes
            sums = np.column_stack([np.bincount(cells, f, _N_PARTS * n_codes) for f in facts.T])
            sums = sums.reshape(_N_PARTS, n_codes, -1)
            prior = facts[:, 1:].sum(0) / counted.sum()
            tables.append(_rates(sums.sum(0), prior))
            blocks.append(_rates(sums.sum(0) - sums, prior)[part, codes])
        inputs = cls(np.flatnonzero(np.isnan(rows.numbers[index]).any(0)), tables)
        numbers = cls(inputs.flagged, [])(Encoded(rows.numbers[index], rows.codes[index, :0]))
        return inputs, np.hstack([numbers, *blocks])


def _rates(sums: NDArray[np.float64], prior: NDArray[np.float64]) -> Floats:
    n_rows = sums[..., :1]
    rates = (sums[..., 1:] + _PRIOR_ROWS * prior) / (n_rows + _PRIOR_ROWS)
    share = n_rows / n_rows.sum(-2, keepdims=True).clip(1)
    return np.concatenate([share, rates], -1, dtype=np.float32)


@dataclass(frozen=True)
class Nodes:
    """One tree, from its root at 0. A row goes left if its feature is at most the threshold.

    Attributes:
        left: -1 for a leaf.
        values: [nodes, classes], what each leaf adds.
    """

    feature: Indices
    threshold: NDArray[np.float64]
    left: Indices
    right: Indices
    values: csr_array


@dataclass(frozen=True)
class Trees:
    """Logits from the sum of the leaves plus `base`: that sum, or its log if `gives_shares`.

    Attributes:
        predict: the same sum, by the library that fitted the trees.
        n_visited: how many nodes a row passes on average.
        recalls: whether a class that all trees vote for gets a higher logit. They all do so
            for a row that they were grown on.
    """

    inputs: TreeInputs
    trees: list[Nodes]
    base: Floats
    gives_shares: bool
    predict: Callable[[Floats], NDArray[np.float64]]
    n_visited: float
    recalls: bool = False

    @property
    def work(self) -> float:
        return _WORK_A_NODE * self.n_visited

    def scores(self, rows: Encoded) -> Tensor:
        total = torch.tensor(self.predict(self.inputs(rows)) + self.base, dtype=torch.float32)
        logits = total.log() if self.gives_shares else total
        if not self.recalls:
            return logits
        beyond = (total - torch.from_numpy(self.base) - _UNANIMOUS).relu()
        return logits + beyond * _RECALL_SLOPE

    def write(self, stage: Stage, rows: Tensors) -> str:
        def joined(field: str) -> np.ndarray:
            return np.concatenate([getattr(tree, field) for tree in self.trees])

        sizes = [len(tree.left) for tree in self.trees]
        tree, node = (
            np.repeat(np.arange(len(sizes)), sizes),
            np.concatenate([*map(np.arange, sizes)]),
        )
        is_leaf, leaves = joined("left") < 0, vstack([tree.values for tree in self.trees], "coo")
        # A float32 is at most a threshold exactly if it is at most the next float32 below that.
        exact = joined("threshold").clip(-1e30, 1e30)
        rounded = exact.astype(np.float32)
        thresholds = np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded)
        leaf_sum = stage.op(
            "TreeEnsembleRegressor",
            self.inputs.write(stage, rows),
            domain=ML_DOMAIN,
            n_targets=len(self.base),
            nodes_treeids=tree.tolist(),
            nodes_nodeids=node.tolist(),
            nodes_modes=np.where(is_leaf, "LEAF", "BRANCH_LEQ").tolist(),
            nodes_featureids=joined("feature").tolist(),
            nodes_values=thresholds.tolist(),
            nodes_truenodeids=(joined("left") * ~is_leaf).tolist(),
            nodes_falsenodeids=(joined("right") * ~is_leaf).tolist(),
            target_treeids=[0, *tree[leaves.row].tolist()],
            target_nodeids=[int(is_leaf.argmax()), *node[leaves.row].tolist()],
            target_ids=[0, *leaves.col.tolist()],
            target_weights=[0.0, *leaves.data.tolist()],
        )
        total = stage.op("Add", leaf_sum, stage.constant(self.base))
        logits = stage.op("Log", total) if self.gives_shares else total
        if not self.recalls:
            return logits
        beyond = stage.op("Relu", stage.op("Sub", leaf_sum, stage.constant(_UNANIMOUS)))
        return stage.op("Add", logits, stage.op("Mul", beyond, stage.constant(_RECALL_SLOPE)))
