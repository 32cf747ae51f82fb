"""How each scorer of `demur.train._scorers` is written into the graph. This needs torch."""

from functools import partial
from typing import Any

from demur.export.graph.stage import Stage
from demur.train._graph.scorers import blend, linear, network, paper, stacked, trees
from demur.train._graph.scorers.base import Tensors, Writer


def write_scorer(stage: Stage, scorer: Any, rows: Tensors) -> str:
    return _WRITERS[scorer.kind](stage, scorer, rows)


_WRITERS: dict[str, Writer] = {
    "blend": partial(blend.write_sum, write_scorer),
    "relinked": partial(blend.write_relinked, write_scorer),
    "stacked": partial(stacked.write, write_scorer),
    "passed on": stacked.write_passed_on,
    "linear": linear.write,
    "network": network.write,
    "paper": paper.write,
    "trees": trees.write,
}
