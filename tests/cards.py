"""Models whose card has been edited."""

import demur
from demur.export.graph.rejector import set_rejector
from demur.export.graph.saving import graph_of, sealed
from demur.runtime.model import runner_of


def with_card(model, path, **changes):
    runner = runner_of(model)
    graph = graph_of(runner)
    set_rejector(graph, runner.card.model_copy(update=changes))
    path.write_bytes(sealed(graph))
    return demur.load(path)
