"""Boosted trees and forests, as one TreeEnsembleRegressor."""

import numpy as np
from scipy.sparse import vstack

from demur.export.graph.stage import ML_DOMAIN, Stage
from demur.train._graph.scorers.base import Tensors
from demur.train._scorers.trees import RECALL, UNANIMOUS, Trees


def write(stage: Stage, model: Trees, rows: Tensors) -> str:
    blocks = [rows.values] if rows.values else []
    if rows.missing and len(model.inputs.flagged):
        flagged = stage.integers(model.inputs.flagged)
        blocks.append(stage.op("Gather", stage.cast(rows.missing), flagged, axis=1))
    for at, table in enumerate(model.inputs.tables):
        blocks.append(stage.op("Gather", stage.constant(table), stage.column(str(rows.codes), at)))

    def joined(field: str) -> np.ndarray:
        return np.concatenate([getattr(tree, field) for tree in model.trees])

    sizes = [len(tree.left) for tree in model.trees]
    tree, node = np.repeat(np.arange(len(sizes)), sizes), np.concatenate([*map(np.arange, sizes)])
    is_leaf, leaves = joined("left") < 0, vstack([tree.values for tree in model.trees], "coo")
    # A float32 is at most a threshold exactly if it is at most the next float32 below that.
    exact = joined("threshold").clip(-1e30, 1e30)
    rounded = exact.astype(np.float32)
    thresholds = np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded)
    leaf_sum = stage.op(
        "TreeEnsembleRegressor",
        stage.side_by_side(blocks),
        domain=ML_DOMAIN,
        n_targets=len(model.base),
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
    total = stage.op("Add", leaf_sum, stage.constant(model.base))
    logits = stage.op("Log", total) if model.gives_shares else total
    if not model.recalls:
        return logits
    beyond = stage.op("Relu", stage.op("Sub", leaf_sum, stage.constant(UNANIMOUS)))
    return stage.op(
        "Add", logits, stage.op("Mul", beyond, stage.constant(RECALL / (1 - UNANIMOUS)))
    )
