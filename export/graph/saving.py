"""A model becomes a file only after it has passed its checks."""

from collections.abc import Callable

import onnx

from demur.card.checksum import CHECKSUM_KEY, with_checksum
from demur.card.schema import Card
from demur.common.files import FilePath, replacing
from demur.export.graph.rejector import set_rejector
from demur.runtime.model import Model
from demur.runtime.runner import Runner


def graph_of(runner: Runner) -> onnx.ModelProto:
    """A loaded model as a graph to change, and so without its checksum."""
    model = onnx.load_from_string(runner.content)
    _drop_checksum(model)
    return model


def sealed(model: onnx.ModelProto) -> bytes:
    """The bytes of a model's file, which end in its checksum."""
    _drop_checksum(model)
    return with_checksum(model.SerializeToString())


def _drop_checksum(model: onnx.ModelProto) -> None:
    kept = {entry.key: entry.value for entry in model.metadata_props if entry.key != CHECKSUM_KEY}
    onnx.helper.set_model_props(model, kept)


def with_card(model: Runner, card: Card) -> Runner:
    """Return a model with this card and its rejector. Its `content` is the file to write."""
    graph = graph_of(model)
    set_rejector(graph, card)
    return Runner(sealed(graph), "the changed model")


def save_checked(
    model: onnx.ModelProto, path: FilePath, check: Callable[[Runner], None] | None = None
) -> Model:
    """`check` runs the very bytes that will be written, and raises if they decide wrongly."""
    onnx.checker.check_model(model, full_check=True)
    runner = Runner(sealed(model), str(path))
    if check:
        check(runner)
    with replacing(path) as file:
        file.write(runner.content)
    return Model(runner)
