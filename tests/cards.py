"""Models whose card has been edited."""

import demur
from demur._model import runner_of
from demur.export._rejector import set_rejector
from demur.export._saving import graph_of, sealed


def with_card(model, path, **changes):
    runner = runner_of(model)
    graph = graph_of(runner)
    set_rejector(graph, runner.card.model_copy(update=changes))
    path.write_bytes(sealed(graph))
    return demur.load(path)
