"""How each scorer of `demur.train._scorers` is written into the graph. This needs torch."""

from collections.abc import Callable
from functools import partial
from typing import Any

from demur.export._graph import Stage
from demur.export._scorers import blend, linear, network, paper, trees
from demur.export._scorers.base import Tensors


def write_scorer(stage: Stage, scorer: Any, rows: Tensors) -> str:
    """Add a scorer to a stage, and return the name of its scores."""
    return _WRITERS[scorer.kind](stage, scorer, rows)


_WRITERS: dict[str, Callable[[Stage, Any, Tensors], str]] = {
    "blend": partial(blend.write_sum, write_scorer),
    "relinked": partial(blend.write_relinked, write_scorer),
    "linear": linear.write,
    "network": network.write,
    "paper": paper.write,
    "trees": trees.write,
}
